// The spectrogram and the lanes. Only what is in view is drawn.
const GUTTER = 150, AXIS = 20, SPECTRUM = 170, LANE = data.reference ? 26 : 20;
const TICKS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400];
const spectrum = byId("spectrum"), lanes = byId("lanes");
const pictures = new Map();
let isDrawDue = false;

const plotWidth = () => spectrum.clientWidth - GUTTER;
const xAt = (time) => GUTTER + ((time - state.from) / (state.to - state.from)) * plotWidth();
const timeAt = (x) => state.from + ((x - GUTTER) / plotWidth()) * (state.to - state.from);

function view(from, seconds) {
  seconds = clamp(seconds, Math.min(data.duration, 20 * data.scales[0].columnSeconds), data.duration);
  state.from = clamp(from, 0, data.duration - seconds);
  state.to = state.from + seconds;
  draw();
}

function draw() {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    drawSpectrum(penFor(spectrum, AXIS + SPECTRUM));
    drawLanes(penFor(lanes, Math.max(1, shown.labels.length) * LANE));
    Object.assign(byId("viewer").dataset, { from: state.from, to: state.to });
    byId("clock").textContent = clock(player.currentTime, 1);
  });
}

function penFor(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

function fill(pen, style, ...rectangle) {
  pen.fillStyle = style;
  pen.fillRect(...rectangle);
}

function picture(url) {
  if (!pictures.has(url)) pictures.set(url, Object.assign(new Image(), { onload: draw, src: url }));
  return pictures.get(url);
}

function drawSpectrum(pen) {
  const pixelSeconds = (state.to - state.from) / plotWidth();
  const scale = data.scales.findLast((each) => each.columnSeconds <= pixelSeconds) ?? data.scales[0];
  fill(pen, "#fff", 0, 0, spectrum.clientWidth, AXIS + SPECTRUM);
  scale.tiles.forEach((url, number) => {
    const start = number * scale.tileSeconds - data.scales[0].columnSeconds / 2;
    if (start > state.to || start + scale.tileSeconds < state.from) return;
    const tile = picture(url);
    if (tile.complete) pen.drawImage(tile, xAt(start), AXIS, (tile.width * scale.columnSeconds) / pixelSeconds + 0.5, SPECTRUM);
  });
  const step = TICKS.find((seconds) => seconds / pixelSeconds > 80) ?? TICKS.at(-1);
  for (let tick = Math.ceil(state.from / step); tick * step <= state.to; tick++) {
    fill(pen, "#1b1b1f", xAt(tick * step), 4, 1, AXIS - 4);
    pen.fillText(clock(tick * step, step < 0.1 ? 2 : step < 1 ? 1 : 0), xAt(tick * step) + 4, AXIS / 2);
  }
  for (const edge of state.chosen ? [state.chosen.start, state.chosen.end] : []) fill(pen, "#7ff", xAt(edge), AXIS, 1, SPECTRUM);
  fill(pen, "#fff", xAt(player.currentTime) - 1, AXIS, 2, SPECTRUM);
  fill(pen, "#fff", 0, 0, GUTTER, AXIS + SPECTRUM);
}

function box(segment) {
  const height = data.reference ? LANE / 2 - 2 : LANE - 4;
  const left = Math.max(xAt(segment.start), -10), right = Math.min(xAt(segment.end), lanes.clientWidth + 10);
  const top = shown.labels.indexOf(segment.label) * LANE + (segment.isReference ? LANE / 2 + 0.5 : 2);
  return [left, top, Math.max(1.5, right - left - 1), height]; // The missing pixel parts events that touch.
}

const inView = () => [...shown.found, ...shown.reference].filter((each) => each.end > state.from && each.start < state.to);

function drawLanes(pen) {
  const height = shown.labels.length * LANE, width = lanes.clientWidth;
  shown.labels.forEach((_, lane) => fill(pen, lane % 2 ? "#fff" : "#f2f2f2", 0, lane * LANE, width, LANE));
  pen.textAlign = "center";
  for (const segment of inView()) {
    const [x, y, w, h] = box(segment), mark = segment.isFalse ? "×" : isMiss(segment) ? "!" : "";
    pen.strokeStyle = pen.fillStyle = colour(segment.label);
    segment.isReference ? pen.strokeRect(x, y, w, h) : pen.fillRect(x, y, w, h);
    if (mark) {
      fill(pen, "#000", x + w / 2 - 4, y, 8, h);
      pen.fillStyle = "#fff";
      pen.fillText(mark, x + w / 2, y + h / 2 + 1);
    }
  }
  if (data.stretch) { // Nothing outside it was annotated.
    fill(pen, "#8884", 0, 0, Math.max(0, xAt(data.stretch[0])), height);
    fill(pen, "#8884", Math.max(0, xAt(data.stretch[1])), 0, width, height);
  }
  if (state.chosen && shown.labels.includes(state.chosen.label)) {
    Object.assign(pen, { strokeStyle: "#000", lineWidth: 2 }).strokeRect(...box(state.chosen));
  }
  fill(pen, "#000", xAt(player.currentTime) - 0.5, 0, 1, height);
  pen.textAlign = "left";
  shown.labels.forEach((label, lane) => {
    fill(pen, lane % 2 ? "#fff" : "#f2f2f2", 0, lane * LANE, GUTTER, LANE);
    pen.fillStyle = "#1b1b1f";
    pen.fillText(data.labels[label], 6, (lane + 0.5) * LANE, GUTTER - 12);
  });
}

// The nearest segment under the pointer, with a few pixels' grace for thin ones.
function segmentAt(x, y) {
  const hits = inView().map((segment) => [segment, ...box(segment)])
    .filter(([, left, top, w, h]) => x > left - 4 && x < left + w + 4 && y > top - 2 && y < top + h + 2);
  const distance = ([, left, , w]) => Math.max(left - x, x - left - w);
  return hits.sort((a, b) => Math.max(0, distance(a)) - Math.max(0, distance(b)) || a[3] - b[3])[0]?.[0];
}
