// What clicks and keys do.
function choose(segment, bringsIntoView) {
  const { start, end, label, confidence } = (timeline.chosen = segment);
  const facts = [`${clock(start, 2)} to ${clock(end, 2)}`, confidence && `confidence ${confidence.toFixed(2)}`, note(segment)];
  byId("chosen").replaceChildren(element("b", {}, labelWithSwatch(label)), ` · ${facts.filter(Boolean).join(" · ")}`);
  const place = shown.list.indexOf(segment);
  if (place >= 0) state.page = Math.floor(place / PAGE_ROWS);
  if (bringsIntoView) timeline.bringIntoView(segment);
  showList();
  play(start, end);
  timeline.draw();
}

function step(by) {
  const place = shown.list.indexOf(timeline.chosen);
  const next = shown.list[place < 0 ? state.page * PAGE_ROWS : place + by];
  if (next) choose(next, true);
}

function refresh() {
  state.label = byId("label").value;
  state.least = byId("confidence").valueAsNumber;
  state.page = 0;
  byId("least").value = state.least.toFixed(2);
  applyFilters();
  showList();
  showTotals();
}

// A second click on a label brings the others back.
function showOnly(label) {
  byId("label").value = state.label ? "" : label;
  refresh();
}

function turnPage(by) {
  state.page += by;
  showList();
}

const actions = {
  ...viewActions(timeline),
  previous: () => step(-1),
  next: () => step(1),
  play: playOrPause,
  replay: () => timeline.chosen && choose(timeline.chosen, true),
  "page-back": () => turnPage(-1),
  "page-on": () => turnPage(1),
};
bindActions(actions, {
  ...VIEW_KEYS, ArrowLeft: "previous", ArrowUp: "previous", ArrowRight: "next", ArrowDown: "next", " ": "play", Enter: "replay",
});
bindPointer(timeline, { onClick: ({ item, time }) => (item ? choose(item, false) : play(time)) });

for (const label of data.labels) byId("label").add(new Option(label, label));
for (const id of ["label", "confidence", "list"]) byId(id).oninput = refresh;
byId("judged-heading").hidden = byId("unchecked-legend").hidden = !isPartlyChecked;
onpageshow = refresh; // After Back, a browser may have put the controls as they were.
timeline.view(0, Infinity);
showPlayhead();
refresh();
