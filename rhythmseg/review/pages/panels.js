// Everything on the page but the timeline.
const MOST_RECORDINGS_LISTED = 300;
const NUMBER_KEYS = 9;
const ROLE_WORDS = { proposal: "proposed", label: "labelled", rejected: "rejected" };

function showPanels() {
  for (const tab of ["queue", "recordings"]) {
    byId(`${tab}-tab`).setAttribute("aria-selected", state.tab === tab);
    byId(`${tab}-panel`).hidden = state.tab !== tab;
  }
  byId("queue-label").hidden = state.tab !== "queue";
  byId("recordings-filter").hidden = state.tab !== "recordings";
  byId("recordings-length").textContent = state.corpus.recordings.length.toLocaleString("en");
  byId("name").textContent = state.sheet?.name ?? "";
  showQueue();
  if (state.tab === "recordings") showRecordings();
  showLabels();
  showDecision();
}

function showTab(tab) {
  state.tab = tab;
  showPanels();
}

function showQueue() {
  const rows = state.queue.map((item) => {
    const where = element("small", { title: item.name }, item.name);
    const what = element("div", { className: "cut" }, labelWithSwatch(item.label), where);
    return tableRow([what, clock(item.start), item.confidence?.toFixed(2) ?? ""], item === state.place, () => goTo(item));
  });
  byId("queue").replaceChildren(...rows);
  rows[state.queue.indexOf(state.place)]?.scrollIntoView({ block: "nearest" });
  byId("queue-length").textContent = state.corpus.queueLength.toLocaleString("en");
  byId("next").disabled = !rows.length;
  byId("queue-empty").hidden = rows.length > 0;
  byId("queue-empty").textContent = state.numbered.length
    ? "No proposals are waiting. “Find more like this” and “Train again” bring new ones, for time that is not yet checked."
    : "No proposals yet. Drag over an example in the spectrogram, label it, and press “Find more like this”.";
}

function showRecordings() {
  const wanted = byId("recordings-filter").value.normalize().toLowerCase();
  const matching = state.corpus.recordings.filter(({ name }) => name.toLowerCase().includes(wanted));
  const rows = matching.slice(0, MOST_RECORDINGS_LISTED).map(({ name, labels, proposals }) => {
    const cells = [element("span", { title: name }, name), labels || "", proposals || ""];
    return tableRow(cells, name === state.sheet?.name, () => browse(name));
  });
  const more = matching.length - rows.length;
  if (more) rows.push(element("tr", {}, element("td", { colSpan: 3, className: "soft" }, `and ${more} more: type part of a name`)));
  byId("recordings").replaceChildren(...rows);
}

function showLabels() {
  const counts = new Map(state.corpus.labels.map(({ name, count }) => [name, count]));
  const rows = state.numbered.map((label, index) => {
    const key = element("kbd", {}, index < NUMBER_KEYS ? index + 1 : "");
    return tableRow([element("span", {}, key, labelWithSwatch(label)), counts.get(label) ?? 0], false, () => labelAs(label)());
  });
  byId("labels").replaceChildren(...rows);
  const choices = byId("queue-label");
  if (!choices.length) choices.add(new Option("All labels", ""));
  for (const label of state.numbered.slice(choices.length - 1)) choices.add(new Option(label, label));
}

function showDecision() {
  const { chosen } = state, role = chosen?.role ?? "nothing";
  for (const button of document.querySelectorAll("[data-for]")) button.hidden = !button.dataset.for.split(" ").includes(role);
  if (!chosen) return byId("chosen").replaceChildren(element("span", {}, "Drag on the spectrogram to mark a stretch, or click a label."));
  const facts = [ROLE_WORDS[role], `${clock(chosen.start, 2)} to ${clock(chosen.end, 2)}`, `${(chosen.end - chosen.start).toFixed(2)} s`];
  if (chosen.row?.confidence != null) facts.push(`confidence ${chosen.row.confidence.toFixed(2)}`);
  if (role === "stretch" && byId("check")) facts.push(describeChecking(chosen));
  const name = role === "stretch" ? "Marked stretch" : labelWithSwatch(chosen.label);
  byId("chosen").replaceChildren(element("b", {}, name), element("span", { className: "soft" }, facts.filter(Boolean).join(" · ")));
}

// The queue's label also says what a stretch is checked for.
function describeChecking(stretch) {
  const label = byId("queue-label").value;
  byId("check-words").textContent = label ? "Fully checked for the queue’s label" : "Fully checked";
  const isInside = ({ start, end }) => (start + end) / 2 >= stretch.start && (start + end) / 2 < stretch.end;
  const open = state.sheet.proposals.filter((row) => isInside(row) && (!label || row.label === label));
  return open.length ? `once it is checked, its ${counted(open.length, "open proposal")} will count as wrong` : "";
}

function showHistory() {
  byId("undo").disabled = !past.undo.length;
  byId("redo").disabled = !past.redo.length;
}

function showCurtain(words) {
  byId("curtain").hidden = !words;
  byId("curtain").textContent = words;
}

function showStatus(words) {
  byId("status").textContent = words;
}

function showFault(error) {
  byId("fault").hidden = !error;
  byId("fault").textContent = error?.message ?? "";
}
