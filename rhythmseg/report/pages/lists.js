// The two tables. Labels are only ever set as text.
const PAGE_ROWS = 25, STRIP = 600;

function addRow(body, cells) {
  const row = body.insertRow();
  for (const cell of cells) row.insertCell().append(cell);
  return row;
}

function showList() {
  const lastPage = Math.max(0, Math.ceil(shown.list.length / PAGE_ROWS) - 1);
  state.page = clamp(state.page, 0, lastPage);
  const first = state.page * PAGE_ROWS, segments = shown.list.slice(first, first + PAGE_ROWS);
  byId("items").replaceChildren();
  for (const each of segments) {
    const cells = [data.labels[each.label], clock(each.start, 2), (each.end - each.start).toFixed(2)];
    const row = addRow(byId("items"), [...cells, each.confidence?.toFixed(2) ?? "", note(each)]);
    row.ariaCurrent = each === state.chosen ? "true" : null;
    row.onclick = () => choose(each, true);
  }
  byId("rows").textContent = segments.length ? `${first + 1} to ${first + segments.length} of ${shown.list.length}` : "none";
  byId("page-back").disabled = state.page === 0;
  byId("page-on").disabled = state.page === lastPage;
}

// Where two events of one label overlap, the time counts once.
function totalSeconds(segments) {
  let total = 0, reached = 0;
  for (const { start, end } of segments) {
    total += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return total;
}

function strip(segments, label) {
  const canvas = Object.assign(document.createElement("canvas"), { width: STRIP, height: 1 });
  const pen = canvas.getContext("2d"), scale = STRIP / data.duration;
  for (const { start, end } of segments) fill(pen, colour(label), start * scale, 0, Math.max(1.5, (end - start) * scale), 1);
  canvas.onclick = (event) => {
    const time = (event.offsetX / canvas.clientWidth) * data.duration;
    const distance = (each) => Math.max(each.start - time, time - each.end);
    if (segments.length) choose(segments.reduce((a, b) => (distance(b) < distance(a) ? b : a)), true);
  };
  return canvas;
}

function showTotals() {
  byId("totals").replaceChildren();
  for (const label of state.label === null ? data.labels.keys() : [state.label]) {
    const [found, truth] = [shown.found, shown.reference].map((all) => all.filter((each) => each.label === label));
    const counts = [found.length, clock(totalSeconds(found), 1), ...(data.reference ? [truth.length] : [])];
    addRow(byId("totals"), [data.labels[label], ...counts, strip(found, label)]);
  }
}
