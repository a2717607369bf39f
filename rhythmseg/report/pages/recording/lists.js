// The two tables.
const PAGE_ROWS = 100;

function showList() {
  const lastPage = Math.max(0, Math.ceil(shown.list.length / PAGE_ROWS) - 1);
  state.page = clamp(state.page, 0, lastPage);
  const first = state.page * PAGE_ROWS, segments = shown.list.slice(first, first + PAGE_ROWS);
  const rows = segments.map((each) => {
    const seconds = (each.end - each.start).toFixed(2);
    const cells = [labelWithSwatch(each.label), clock(each.start, 2), seconds, each.confidence?.toFixed(2) ?? "", note(each)];
    return tableRow(cells, each === timeline.chosen, () => choose(each, true));
  });
  byId("items").replaceChildren(...rows);
  (rows[segments.indexOf(timeline.chosen)] ?? rows[0])?.scrollIntoView({ block: "nearest" });
  byId("rows").textContent = rows.length ? `${first + 1} to ${first + rows.length} of ${shown.list.length}` : "none";
  byId("page-back").disabled = state.page === 0;
  byId("page-on").disabled = state.page === lastPage;
}

// Where two events of one label overlap, the time counts once.
function totalSeconds(segments) {
  const gaps = gapsBetween(segments.map(({ start, end }) => [start, end]), data.duration);
  return gaps.reduce((total, [start, end]) => total - (end - start), data.duration);
}

function showTotals() {
  const rows = (state.label ? [state.label] : data.labels).map((label) => {
    const ofLabel = (segments) => segments.filter((each) => each.label === label);
    const segments = ofLabel(shown.found);
    const cells = [labelWithSwatch(label), segments.length, clock(Math.max(0, totalSeconds(segments)), 1)];
    if (isPartlyChecked) cells.push(segments.filter((each) => each.isJudged).length);
    if (data.reference) cells.push(ofLabel(shown.reference).length);
    return tableRow(cells, false, () => showOnly(label));
  });
  byId("totals").replaceChildren(...rows);
}
