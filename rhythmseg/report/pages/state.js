// What the page knows, and what the filters leave of it.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const player = byId("player");
const reference = (data.reference ?? []).map((each) => ({ ...each, confidence: null, isReference: true }));
const usedLabels = [...new Set([...data.found, ...reference].map((each) => each.label))].sort((a, b) => a - b);
const state = { from: 0, to: data.duration, label: null, least: 0, chosen: null, stopAt: Infinity, page: 0 };
const shown = { labels: [], found: [], reference: [], list: [] };
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f6bb3", "#8c6d31"];

const colour = (label) => COLOURS[usedLabels.indexOf(label) % COLOURS.length];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const isMiss = (segment) => segment.foundAt < state.least;

function applyFilters() {
  const has = (label) => state.label === null || label === state.label;
  shown.labels = usedLabels.filter(has);
  shown.found = data.found.filter((each) => has(each.label) && each.confidence >= state.least);
  shown.reference = reference.filter((each) => has(each.label));
  shown.list = {
    doubtful: () => [...shown.found].sort((a, b) => a.confidence - b.confidence),
    timed: () => shown.found,
    misses: () => shown.reference.filter(isMiss),
    falseAlarms: () => shown.found.filter((each) => each.isFalse),
    disagreements: () =>
      data.disagreements.filter((each) => (has(each.label) || has(each.truth)) && each.confidence >= state.least),
  }[byId("list").value]();
}

function note(segment) {
  if (segment.isReference) return isMiss(segment) ? "! missed" : "reference";
  if (segment.truth !== undefined) return `reference: ${data.labels[segment.truth]}`;
  return segment.isFalse ? "× false alarm" : "";
}

function clock(seconds, decimals = 0) {
  const time = new Date(Math.round(Number(seconds.toFixed(decimals)) * 1000)).toISOString();
  const hours = Math.floor((seconds + 0.5 / 10 ** decimals) / 3600);
  return (hours ? `${hours}:` : "") + time.slice(14, decimals ? 20 + decimals : 19);
}
