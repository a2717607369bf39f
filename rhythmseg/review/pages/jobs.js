// Searching and training. They run on the server while the review goes on.
const POLL_MILLISECONDS = 500, IDLE_POLL_MILLISECONDS = 3000;
const JOB_WORDS = { search: "Searching", train: "Training", propose: "Running the model" };
let lastEnded = null; // The number of the latest job whose end this page has dealt with.
let polling = null;

async function followJob(path = "job", body = undefined) {
  const job = await ask(path, {}, body);
  const isRunning = job.state === "running";
  clearTimeout(polling);
  polling = setTimeout(() => followJob().catch(showFault), isRunning ? POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
  byId("job").hidden = !isRunning;
  byId("job-buttons").hidden = isRunning;
  byId("job-message").textContent = job.message || JOB_WORDS[job.name];
  byId("job-progress").value = job.share;
  if (isRunning || job.number === lastEnded) return;
  lastEnded = job.number;
  if (job.state === "failed") showFault(new Error(`${JOB_WORDS[job.name]} failed: ${job.message}`));
  if (job.state === "cancelled") showStatus(`${JOB_WORDS[job.name]} was cancelled. The proposals are as they were.`);
  if (job.state === "done") await takeNewProposals();
}

// Nothing is taken from under a person's hands: a key that is already on its way must not decide an unheard item.
async function takeNewProposals() {
  sheetsAhead.clear();
  state.skipped.clear();
  await refreshCorpus({ startsAfresh: true });
  if (!state.isSaving) await reloadSheet();
  showStatus(`The queue has ${counted(state.corpus.queueLength, "proposal")}. Press ↓ to go to the first.`);
  showTab("queue");
}

const jobActions = {
  search: () => followJob("search", { label: state.chosen?.label ?? byId("queue-label").value }),
  train: () => followJob("train", {}),
  cancel: () => followJob("cancel", {}),
};
