// What the page knows, and what the filters leave of it.
const data = JSON.parse(byId("data").textContent);
const asShown = (confidence) => Number(confidence.toFixed(2)); // The filter goes by what the list shows.

const found = data.found.map((each) => ({ ...each, look: "solid", half: data.reference && "upper", mark: each.isFalse ? "×" : "" }));
const reference = (data.reference ?? []).map((each) => ({ ...each, confidence: null, look: "outline", half: "lower" }));
// A disagreement is drawn in the lane of the reference's label, where the model should have had it.
const disagreements = (data.disagreements ?? []).map((each) => ({ ...each, given: each.label, label: each.truth, look: "wrong", half: "upper", mark: "≠" }));
const used = new Set([...found, ...reference].map((each) => each.label));
const usedLabels = data.labels.filter((label) => used.has(label));
const unchecked = new Map(data.checked?.map((pairs, index) => [data.labels[index], gapsBetween(pairs, data.duration)]));
if (data.checked) unchecked.set(null, gapsBetween(data.checked.flat(), data.duration));
const isPartlyChecked = [...unchecked.values()].flat().some(([start, end]) => end - start > 0.01);

const state = { label: "", least: 0, page: 0 };
const shown = { found: [], reference: [], list: [] };
const timeline = new Timeline(byId("timeline"));
timeline.recording = { duration: data.duration, scales: data.scales, tile: loadTile };
timeline.uncheckedFor = (label) => unchecked.get(label) ?? [];
data.labels.forEach(colourOf);

async function loadTile(scale, number) {
  const picture = element("img", { src: data.scales[scale].tiles[number] ?? "" });
  await picture.decode();
  return picture;
}

function isConfidentEnough(segment) {
  return segment.confidence === null || asShown(segment.confidence) >= state.least;
}

function isMiss(segment) {
  return segment.foundAt !== undefined && asShown(segment.foundAt) < state.least;
}

function applyFilters() {
  const has = (label) => !state.label || label === state.label;
  const differing = disagreements.filter((each) => (has(each.given) || has(each.truth)) && isConfidentEnough(each));
  shown.found = found.filter((each) => has(each.label) && isConfidentEnough(each));
  shown.reference = reference.filter((each) => has(each.label));
  for (const each of shown.reference) each.mark = isMiss(each) ? "!" : "";
  const lists = {
    doubtful: () => [...shown.found].sort((a, b) => a.confidence - b.confidence),
    timed: () => shown.found,
    misses: () => shown.reference.filter(isMiss),
    falseAlarms: () => shown.found.filter((each) => each.isFalse),
    disagreements: () => differing,
  };
  shown.list = lists[byId("list").value]();
  timeline.labels = usedLabels.filter((label) => has(label) || differing.some((each) => each.truth === label));
  timeline.items = [...shown.found, ...shown.reference, ...differing];
  timeline.draw();
}

function note(segment) {
  if (segment.look === "outline") return isMiss(segment) ? "! missed" : "reference";
  if (segment.look === "wrong") return `found: ${segment.given ?? "nothing"}`;
  if (segment.isJudged === false) return "not checked";
  return segment.isFalse ? "× false alarm" : "";
}
