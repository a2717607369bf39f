// What a person decides. The page shows a decision as done only once the server has it on disk.
const REORDER_EVERY = 5; // Decisions. It also happens when the person pauses.
const PAUSE_MILLISECONDS = 2000, SETTLING_MILLISECONDS = 100;
const past = { undo: [], redo: [] };
let reordering = null;
let decisionsSaved = 0;

// Returns the server's answer, or nothing if the decision was not saved.
async function save(decision, words) {
  if (state.isSaving || !state.sheet) return null;
  const { name, version } = state.sheet;
  state.isSaving = true;
  showFault(null);
  showStatus("Saving…");
  try {
    const answer = await ask("decide", { name }, { ...decision, version });
    sheetsAhead.delete(name);
    latestCorpus = null; // An answer that is on its way knows nothing of this decision.
    if (state.sheet?.name === name) showSheet(answer.sheet);
    showStatus(`✓ Saved: ${words}.`);
    clearTimeout(reordering);
    decisionsSaved += 1;
    reordering = setTimeout(refreshCorpus, decisionsSaved % REORDER_EVERY ? PAUSE_MILLISECONDS : SETTLING_MILLISECONDS);
    countLabels(answer.added.segments, 1);
    countLabels(answer.removed.segments, -1);
    return answer;
  } catch (error) {
    if (state.chosen?.role === "label") choose(asChosen("label", state.chosen.row));
    await reloadSheet().catch(() => {});
    showStatus("Not saved.");
    showFault(error);
    return null;
  } finally {
    state.isSaving = false;
  }
}

function countLabels(rows, by) {
  for (const { label } of rows) {
    const entry = state.corpus.labels.find(({ name }) => name === label);
    if (entry) entry.count += by;
    else state.corpus.labels.push({ name: label, count: by });
  }
  showLabels();
}

// Afterwards the queue goes on if this was its current item, and otherwise the label that was made is chosen.
async function decide(decision, words) {
  const { chosen, sheet } = state;
  const isQueued = chosen.role === "proposal" && state.place?.name === sheet.name && isSameRow(chosen.row, state.place);
  const following = state.queue.slice(state.queue.indexOf(state.place) + 1);
  const answer = await save(decision, words);
  if (!answer) return;
  past.undo.push({ name: sheet.name, remove: answer.added, add: answer.removed, chosen, words });
  past.redo = [];
  showHistory();
  if (state.sheet?.name !== sheet.name) return;
  if (isQueued) {
    state.corpus.queueLength -= 1;
    return goToIndex(state.queue.findIndex((item) => following.some((each) => keyOf(each) === keyOf(item))));
  }
  const made = answer.added.segments.find((row) => row.label === (decision.new ?? chosen).label && row.end > chosen.start);
  choose(made ? findItem("label", made) : null);
  showPanels();
}

async function travel(from, to, verb) {
  const step = past[from].at(-1);
  if (!step || state.isSaving || !(await openRecording(step.name))) return;
  if (past[from].at(-1) !== step) return;
  const answer = await save({ action: "swap", remove: step.remove, add: step.add }, `${verb} “${step.words}”`);
  if (!answer) {
    const isLasting = !stillApplies(step); // After a full disk, say, it can be tried again.
    if (isLasting) past[from].pop();
    return showHistory();
  }
  past[from].pop();
  past[to].push({ ...step, remove: step.add, add: step.remove });
  showHistory();
  if (state.sheet?.name !== step.name) return;
  const item = step.chosen.row && findItem(step.chosen.role, step.chosen.row);
  if (item?.role === "proposal") return requeue({ ...item.row, name: step.name });
  choose(item ?? null);
  timeline.bringIntoView(step.chosen);
}

function stillApplies({ remove, add }) {
  const has = (part) => (row) => state.sheet?.[part].some((each) => isSameRow(each, row));
  return Object.keys(remove).every((part) => remove[part].every(has(part)) && !add[part].some(has(part)));
}

function requeue(queued) {
  state.queue = state.queue.filter((item) => keyOf(item) !== keyOf(queued));
  state.queue.splice(Math.max(0, state.queue.indexOf(state.place)), 0, queued);
  return goTo(queued);
}

const placeOf = (row) => `${row.label} at ${clock(row.start, 1)}`;
const chosenAs = (label) => ({ start: state.chosen.start, end: state.chosen.end, label });

// An action that needs something of one of these roles to be chosen.
// A key that is held down, or a double click, decides only once: the next proposal has not been heard.
function on(roles, action) {
  return (event) => {
    const isRepeated = event?.repeat || event?.detail > 1;
    if (roles.includes(state.chosen?.role) && !isRepeated && !state.isSaving) return action(state.chosen);
  };
}

function giveLabel(label) {
  const { role, row } = state.chosen, labelled = chosenAs(label);
  if (role === "stretch") return decide({ action: "add", new: labelled }, `added ${placeOf(labelled)}`);
  if (role === "proposal") return decide({ action: "accept", old: row, new: labelled }, `accepted ${placeOf(labelled)}`);
  if (label !== row.label) return decide({ action: "change", old: row, new: labelled }, `${placeOf(row)} is now ${label}`);
}

const LABELLABLE = ["proposal", "label", "stretch"];
const labelAs = (label) => on(LABELLABLE, () => label !== undefined && giveLabel(label));

function remove({ role, row }) {
  if (role === "proposal") return decide({ action: "reject", old: row }, `rejected ${placeOf(row)}`);
  if (role === "label") return decide({ action: "delete", old: row }, `deleted ${placeOf(row)}`);
  const none = { segments: [], rejected: [], checked: [] };
  return decide({ action: "swap", remove: { ...none, rejected: [row] }, add: none }, `took back the rejection of ${placeOf(row)}`);
}

function markStretch(action, words) {
  const stretch = chosenAs(byId("queue-label").value || ALL_LABELS);
  return decide({ action, new: stretch }, `${clock(stretch.start, 1)} to ${clock(stretch.end, 1)} is ${words}`);
}

// A name that differs from a known one only in case or spaces means that one.
function typedLabel() {
  const typed = byId("label-name").value.normalize().trim().replace(/\s+/g, " ");
  if (state.numbered.includes(typed)) return typed;
  return state.numbered.find((label) => label.toLowerCase() === typed.toLowerCase()) ?? typed;
}

// Time that was checked before a label existed says nothing about that label, unless the person says that it does.
function showIfLabelIsNew() {
  const label = typedLabel(), { checkedForAll } = state.corpus;
  byId("new-label").hidden = !label || state.numbered.includes(label) || !checkedForAll || settings.kind !== "events";
  const where = counted(checkedForAll, "recording");
  byId("new-label-words").textContent = `This label is new, and nobody has looked for it in the checked time of ${where}. Untick this if it does not occur there.`;
}

function askForLabel() {
  byId("label-names").replaceChildren(...state.numbered.map((label) => new Option(label)));
  byId("label-name").value = "";
  byId("not-looked-for").checked = true;
  showIfLabelIsNew();
  byId("label-dialog").showModal();
  refreshCorpus().then(showIfLabelIsNew, showFault);
}

// The dialog stays open while the server is asked, or a key could move on and the label would go to another item.
async function useTypedLabel(event) {
  event.preventDefault();
  const label = typedLabel(), dialog = byId("label-dialog"), input = byId("label-name");
  if (!label || input.readOnly) return;
  input.readOnly = true;
  try {
    await prepareFor(label);
    if (dialog.open) labelAs(label)();
  } finally {
    input.readOnly = false;
    dialog.close();
  }
}

async function prepareFor(label) {
  await refreshCorpus();
  showIfLabelIsNew();
  if (byId("new-label").hidden || !byId("not-looked-for").checked) return;
  showStatus("Saving…");
  await ask("limit_checked_time", {}, { label });
  sheetsAhead.clear();
  await reloadSheet();
}

const decisionActions = {
  accept: on(["proposal"], ({ label }) => giveLabel(label)),
  reject: on(["proposal", "label", "rejected"], remove),
  delete: on(["label"], remove),
  restore: on(["rejected"], remove),
  relabel: on(LABELLABLE, askForLabel),
  split: on(["label"], ({ row }) => decide({ action: "split", old: row, time: player.time }, `split ${placeOf(row)}`)),
  join: on(["label"], ({ row }) => decide({ action: "join", old: row }, `joined ${placeOf(row)} with the next`)),
  check: on(["stretch"], () => settings.kind === "events" && markStretch("check", "fully checked")),
  uncheck: on(["stretch"], () => settings.kind === "events" && markStretch("uncheck", "not checked")),
  undo: () => travel("undo", "redo", "undid"),
  redo: () => travel("redo", "undo", "redid"),
};
