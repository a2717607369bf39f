// What the page knows, and how the open recording is put on the timeline.
const ALL_LABELS = "*";
const LOOKS = { rejected: "rejected", proposal: "proposed", label: "solid" };

const state = {
  corpus: { queue: [], queueLength: 0, recordings: [], labels: [], checkedForAll: 0 },
  queue: [], // The head of the queue, in the order in which this page goes through it.
  place: null, // The item of the queue that was last gone to.
  skipped: new Set(), // Keys of the items that were passed without a decision.
  sheet: null, // The open recording's labels and proposals.
  // { role, row, start, end, label }. A role is proposal, label, rejected or stretch; a drag changes only start and end.
  chosen: null,
  isSaving: false,
  tab: "queue",
  numbered: [], // The labels in the order of their keys, which never change while the page is open.
};
const timeline = new Timeline(byId("timeline"));
timeline.hasHandles = true;
const player = new ClipPlayer(showPlayhead, showFault);

const isSameRow = (a, b) => a.start === b.start && a.end === b.end && a.label === b.label;
const keyOf = ({ name, start, end, label }) => JSON.stringify([name, start, end, label]);
const asChosen = (role, row) => ({ role, row, start: row.start, end: row.end, label: row.label, look: LOOKS[role] });

function showSheet(sheet) {
  state.sheet = sheet;
  const rows = { rejected: sheet.rejected, proposal: sheet.proposals, label: sheet.segments };
  timeline.items = Object.entries(rows).flatMap(([role, each]) => each.map((row) => asChosen(role, row)));
  const used = new Set([...timeline.items, ...sheet.checked].map((item) => item.label));
  noteLabels([...used].filter((label) => label !== ALL_LABELS));
  timeline.labels = state.numbered.filter((label) => used.has(label) || state.numbered.length <= 6);
  const unchecked = new Map([null, ...timeline.labels].map((label) => [label, uncheckedTime(sheet, label)]));
  timeline.uncheckedFor = (label) => unchecked.get(label) ?? [];

  const isOpen = (item) => sheet.proposals.some((row) => isSameRow(row, item));
  state.queue = state.queue.filter((item) => item.name !== sheet.name || isOpen(item));
  const { chosen } = state;
  const isGone = chosen && chosen.role !== "stretch" && !findItem(chosen.role, chosen.row);
  choose(isGone ? null : chosen);
}

function findItem(role, row) {
  return timeline.items.find((item) => item.role === role && isSameRow(item.row, row));
}

function noteLabels(labels) {
  for (const label of labels) {
    if (!state.numbered.includes(label)) state.numbered.push(label);
    colourOf(label);
  }
}

// With no label, the time that nobody has checked for anything.
function uncheckedTime(sheet, label) {
  const [first, last] = sheet.stretch;
  let rows = sheet.checked.filter((row) => label === null || row.label === label || row.label === ALL_LABELS);
  if (settings.kind === "sections") rows = sheet.segments;
  const pairs = rows.map((row) => [Math.max(row.start, first), Math.min(row.end, last ?? Infinity)]);
  return gapsBetween(pairs.filter(([start, end]) => end > start), timeline.recording.duration);
}

function choose(chosen) {
  state.chosen = timeline.chosen = chosen && { ...chosen };
  timeline.draw();
  showDecision();
}

function playChosen() {
  if (state.chosen) player.play(state.sheet.name, state.chosen.start, Math.min(state.chosen.end, timeline.recording.duration));
}

function playOrPause() {
  if (player.isPlaying) return player.pause();
  if (!state.sheet) return;
  const { duration } = timeline.recording;
  player.play(state.sheet.name, player.time < duration ? player.time : 0, duration);
}

function showPlayhead() {
  timeline.movePlayhead(player.time);
  showTransport(player.time, player.isPlaying);
}
