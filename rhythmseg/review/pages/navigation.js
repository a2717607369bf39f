// Opening recordings, and going through the queue. The next items are fetched ahead, so that each plays at once.
const FETCHED_AHEAD = 2;
const FIRST_VIEW_SECONDS = 30;
const SLOW_MILLISECONDS = 250;
const sheetsAhead = new Map();
let latestOpening = null;
let latestCorpus = null;

// Says whether the recording is now open. It is not if it failed, or if another was asked for meanwhile.
async function openRecording(name) {
  const opening = (latestOpening = {});
  if (state.sheet?.name === name) return true;
  player.moveTo(0);
  state.sheet = null;
  choose(null);
  const slow = setTimeout(() => showCurtain(`Reading ${name}. A long compressed file takes a while, the first time.`), SLOW_MILLISECONDS);
  try {
    const [recording, sheet] = await Promise.all([fetchRecording(name), takeSheet(name)]);
    if (opening !== latestOpening) return false;
    const seconds = timeline.recording ? timeline.seconds : FIRST_VIEW_SECONDS;
    timeline.recording = recording;
    timeline.view(0, seconds);
    showSheet(sheet);
    showCurtain(null);
    return true;
  } catch (error) {
    if (opening === latestOpening) showCurtain(error.message);
    return false;
  } finally {
    clearTimeout(slow);
    showPanels();
  }
}

async function browse(name) {
  if (await openRecording(name)) timeline.view(0, FIRST_VIEW_SECONDS);
}

function takeSheet(name) {
  const sheet = sheetsAhead.get(name) ?? ask("sheet", { name });
  sheetsAhead.delete(name);
  return sheet;
}

async function reloadSheet() {
  const before = state.sheet;
  if (!before) return;
  const sheet = await ask("sheet", { name: before.name });
  if (state.sheet === before) showSheet(sheet);
}

function visit(item, plays = true) {
  choose(item);
  timeline.bringIntoView(item);
  if (plays) playChosen();
  else player.moveTo(item.start);
}

async function goTo(queued, plays = true) {
  const index = state.queue.indexOf(queued);
  state.place = queued;
  if (!(await openRecording(queued.name))) return;
  const item = findItem("proposal", queued);
  if (!item) { // It was settled meanwhile.
    state.queue = state.queue.filter((each) => each !== queued);
    return goToIndex(index, plays);
  }
  visit(item, plays);
  showQueue();
  const following = state.queue.indexOf(queued) + 1;
  for (const next of state.queue.slice(following, following + FETCHED_AHEAD)) fetchAhead(next).catch(() => {});
}

async function goToIndex(index, plays = true) {
  if (!state.queue[index]) {
    await refreshCorpus({ startsAfresh: true });
    index = 0;
  }
  if (state.queue[index]) return goTo(state.queue[index], plays);
  state.place = null;
  player.pause();
  showPanels();
}

function stepQueue(by) {
  const index = state.queue.indexOf(state.place);
  const isThere = state.chosen?.role === "proposal" && index >= 0 && isSameRow(state.chosen.row, state.place);
  const isStuck = !state.sheet && index >= 0; // Its recording could not be opened.
  if (!isThere && !isStuck) return goToIndex(Math.max(0, index));
  if (by > 0) state.skipped.add(keyOf(state.place));
  return goToIndex(Math.max(0, index + by));
}

function stepInTime(by) {
  if (!state.sheet) return;
  const items = timeline.items.filter((item) => item.role !== "rejected").sort((a, b) => a.start - b.start);
  const index = state.chosen?.row ? items.indexOf(findItem(state.chosen.role, state.chosen.row)) : -1;
  let next = items[index + by];
  if (index < 0 && by > 0) next = items.find((item) => item.start >= timeline.from);
  if (index < 0 && by < 0) next = items.findLast((item) => item.start < timeline.to);
  if (next) visit(next);
}

async function fetchAhead(queued) {
  const { name } = queued;
  if (name !== state.sheet?.name && !sheetsAhead.has(name)) {
    const sheet = ask("sheet", { name });
    sheetsAhead.set(name, sheet);
    sheet.catch(() => sheetsAhead.delete(name));
  }
  const recording = await fetchRecording(name);
  await player.prepare(name, queued.start);
  await player.prepare(name, Math.min(queued.end, queued.start + LOOK_AHEAD));
  for (const tile of timeline.tilesFor(timeline.viewOf(queued, recording), recording)) timeline.painter.picture(recording, tile);
}

// The server orders the queue anew. What is being heard, and what has been fetched ahead, keep their places.
async function refreshCorpus({ startsAfresh = false } = {}) {
  const asking = (latestCorpus = {});
  const query = { label: byId("queue-label").value, skipped: state.skipped.size };
  const corpus = await ask("corpus", query);
  if (asking !== latestCorpus && !startsAfresh) return;
  const index = state.queue.indexOf(state.place);
  const kept = startsAfresh || index < 0 ? [] : state.queue.slice(0, index + 1 + FETCHED_AHEAD);
  const keptKeys = new Set(kept.map(keyOf));
  let fresh = corpus.queue.filter((item) => !keptKeys.has(keyOf(item)) && !state.skipped.has(keyOf(item)));
  if (!fresh.length && !kept.length) { // Only what was skipped is left.
    state.skipped.clear();
    fresh = corpus.queue;
  }
  state.corpus = corpus;
  state.queue = [...kept, ...fresh];
  if (startsAfresh) state.place = null;
  noteLabels(corpus.labels.map((label) => label.name));
  showPanels();
}
