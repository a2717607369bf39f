// Ties buttons, keys and the mouse to what they do, and opens the first item.
const actions = {
  ...decisionActions,
  ...jobActions,
  ...viewActions(timeline),
  play: playOrPause,
  replay: playChosen,
  next: () => stepQueue(1),
  previous: () => stepQueue(-1),
  "next-in-time": () => stepInTime(1),
  "previous-in-time": () => stepInTime(-1),
  "choose-view": () => state.sheet && chooseStretch(timeline.from, timeline.to),
  "choose-nothing": () => {
    showFault(null);
    choose(null);
  },
  "queue-tab": () => showTab("queue"),
  "recordings-tab": () => showTab("recordings"),
  fault: () => showFault(null),
  help: () => byId("help-dialog").showModal(),
};
const keys = {
  ...VIEW_KEYS,
  a: "accept", x: "reject", Delete: "reject", Backspace: "reject", l: "relabel", s: "split", j: "join",
  c: "check", u: "uncheck", v: "choose-view", Escape: "choose-nothing", f: "search", "?": "help",
  z: "undo", "Ctrl+z": "undo", y: "redo", "Ctrl+y": "redo", "Ctrl+Shift+z": "redo",
  " ": "play", r: "replay", Enter: "replay",
  ArrowDown: "next", ArrowUp: "previous", ArrowRight: "next-in-time", ArrowLeft: "previous-in-time",
};
for (let number = 1; number <= NUMBER_KEYS; number++) {
  keys[number] = `label-${number}`;
  actions[`label-${number}`] = (event) => labelAs(state.numbered[number - 1])(event);
}
bindActions(actions, keys);
bindPointer(timeline, { onClick, dragAt });

byId("label-name").oninput = showIfLabelIsNew;
byId("label-dialog").onsubmit = useTypedLabel;
byId("recordings-filter").oninput = showRecordings;
byId("recordings").addEventListener("click", () => byId("recordings-filter").blur());
byId("queue-label").onchange = (event) => {
  event.target.blur();
  state.queue = [];
  goToIndex(0);
};
addEventListener("unhandledrejection", (event) => showFault(event.reason));
// The person may be back from another tab or another editor.
addEventListener("focus", () => {
  sheetsAhead.clear();
  if (!state.isSaving) reloadSheet();
});
addEventListener("beforeunload", (event) => state.isSaving && event.preventDefault());

async function start() {
  showHistory();
  showPlayhead();
  await followJob();
  await refreshCorpus();
  if (state.queue.length) {
    await goTo(state.queue[0], false); // A browser plays nothing before the first key or click.
    showStatus("Press R to hear the first proposal. From then on, each plays by itself.");
  } else {
    state.tab = "recordings";
    await browse(state.corpus.recordings[0].name);
  }
}

start();
