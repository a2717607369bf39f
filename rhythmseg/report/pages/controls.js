// Playing, and what clicks and keys do.
function play(from, until = Infinity) {
  player.currentTime = from;
  state.stopAt = until;
  player.play().catch(() => {}); // A later click may cut this one short; a real failure reaches onerror.
}

function stopIfDue() {
  if (player.currentTime < state.stopAt) return;
  player.pause();
  state.stopAt = Infinity;
}

function follow() {
  stopIfDue();
  const isLeaving = player.currentTime > state.to && player.currentTime < state.to + 0.2;
  isLeaving ? view(state.to, state.to - state.from) : draw();
  if (!player.paused) requestAnimationFrame(follow);
}

function choose(segment, bringIntoView) {
  const { start, end, label, confidence } = (state.chosen = segment), place = shown.list.indexOf(segment);
  const facts = [data.labels[label], `${clock(start, 2)} to ${clock(end, 2)}`, confidence && `confidence ${confidence.toFixed(2)}`];
  byId("chosen").textContent = [...facts, note(segment)].filter(Boolean).join(" · ");
  if (place >= 0) state.page = Math.floor(place / PAGE_ROWS);
  if (bringIntoView) {
    const seconds = clamp(state.to - state.from, 1.5 * (end - start), 12 * (end - start));
    view((start + end - seconds) / 2, seconds);
    byId("viewer").scrollTop = (shown.labels.indexOf(label) - 3) * LANE;
  }
  showList();
  play(start, end);
  draw();
}

function step(by) {
  const place = shown.list.indexOf(state.chosen), next = shown.list[place < 0 ? state.page * PAGE_ROWS : place + by];
  if (next) choose(next, true);
}

function zoom(factor, around) {
  const heard = player.currentTime, isHeardInView = heard > state.from && heard < state.to;
  around ??= isHeardInView ? heard : (state.from + state.to) / 2;
  const share = (around - state.from) / (state.to - state.from);
  view(state.from, (state.to - state.from) * factor);
  view(around - share * (state.to - state.from), state.to - state.from);
}

function refresh() {
  state.label = byId("label").value === "" ? null : Number(byId("label").value);
  state.least = byId("confidence").valueAsNumber;
  state.page = 0;
  byId("least").value = state.least.toFixed(2);
  applyFilters();
  showList();
  showTotals();
  draw();
}

function turnPage(by) {
  state.page += by;
  showList();
}

const actions = {
  previous: () => step(-1),
  next: () => step(1),
  play: () => (player.paused ? play(player.currentTime, state.stopAt) : player.pause()),
  "zoom-in": () => zoom(1 / 2),
  "zoom-out": () => zoom(2),
  "zoom-all": () => view(0, data.duration),
  "page-back": () => turnPage(-1),
  "page-on": () => turnPage(1),
};
const keys = {
  ArrowLeft: actions.previous, ArrowRight: actions.next, " ": actions.play,
  Enter: () => state.chosen && choose(state.chosen, true),
  "+": actions["zoom-in"], "=": actions["zoom-in"], "-": actions["zoom-out"], 0: actions["zoom-all"],
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
onkeydown = (event) => {
  // A control that was reached with Tab keeps its own keys, and the browser keeps its shortcuts.
  const isTaken = event.target === tabbedTo && (event.target.matches("input") || [" ", "Enter"].includes(event.key));
  if (!keys[event.key] || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
};
let tabbedTo = null;
onkeyup = (event) => event.key === "Tab" && (tabbedTo = event.target);

for (const canvas of [spectrum, lanes]) {
  let grip = null;
  canvas.onpointerdown = (event) => {
    grip = { x: event.offsetX, from: state.from, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!grip || !(grip.hasMoved ||= Math.abs(event.offsetX - grip.x) > 4)) return;
    view(grip.from + timeAt(grip.x) - timeAt(event.offsetX), state.to - state.from);
  };
  canvas.onpointerup = (event) => {
    if (grip && !grip.hasMoved && event.offsetX >= GUTTER) {
      const segment = canvas === lanes && segmentAt(event.offsetX, event.offsetY);
      segment ? choose(segment, false) : play(timeAt(event.offsetX));
    }
    grip = null;
  };
  canvas.onpointercancel = () => (grip = null);
  canvas.onwheel = (event) => {
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (canvas === lanes && !isSideways && !event.ctrlKey) return; // The lanes scroll.
    event.preventDefault();
    if (isSideways) view(timeAt(GUTTER + event.deltaX), state.to - state.from);
    else zoom(2 ** (event.deltaY / 200), timeAt(Math.max(GUTTER, event.offsetX)));
  };
}

function useSound(blob) {
  byId("silent").hidden = true;
  player.src = URL.createObjectURL(blob);
}

function embeddedSound() {
  const text = atob(byId("sound").textContent), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes], { type: "audio/webm" });
}

player.onplay = player.onpause = () => {
  byId("play").textContent = player.paused ? "Play" : "Pause";
  follow();
};
player.ontimeupdate = stopIfDue; // A hidden tab draws no frames.
player.onerror = () => (byId("silent").hidden = false);
byId("silent").hidden = !player.error;
byId("sound-file").onchange = (event) => useSound(event.target.files[0]);
if (byId("sound").textContent) useSound(embeddedSound());

for (const label of usedLabels) byId("label").add(new Option(data.labels[label], label));
for (const id of ["label", "confidence", "list"]) byId(id).oninput = refresh;
onresize = draw;
refresh();
