// Draws a timeline on its canvas.
const TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400];
const INK = "#1c2029", SOFT = "#5b6372", LINE = "#d8dce3", PANEL = "#f5f6f8", ACCENT = "#1f5fbf", EDGE = "#7ff3ff";
const MOST_PICTURES = 300;

class Painter {
  pictures = new Map();

  constructor(timeline) {
    this.timeline = timeline;
    this.pen = timeline.canvas.getContext("2d");
    this.hatching = hatching(this.pen);
  }

  paint() {
    const { timeline, pen } = this, { canvas } = timeline;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
    this.fill("#fff", 0, 0, timeline.width, canvas.clientHeight);
    this.spectrum();
    this.axis();
    this.lanes();
    this.chosen();
    this.gutter();
    this.overview();
  }

  fill(style, ...rectangle) {
    this.pen.fillStyle = style;
    this.pen.fillRect(...rectangle);
  }

  text(words, x, y, style, align = "left") {
    Object.assign(this.pen, { fillStyle: style, textAlign: align }).fillText(words, x, y);
  }

  shortened(words, width) {
    if (this.pen.measureText(words).width <= width) return words;
    const letters = [...words].slice(0, 60);
    while (letters.length && this.pen.measureText(`${letters.join("")}…`).width > width) letters.pop();
    return `${letters.join("")}…`;
  }

  // A picture that has not come yet is asked for, and drawn when it comes.
  picture(recording, { scale, number }) {
    const key = `${scale} ${number} ${recording.name}`;
    if (!this.pictures.has(key)) {
      if (this.pictures.size >= MOST_PICTURES) this.pictures.delete(this.pictures.keys().next().value);
      this.pictures.set(key, null);
      const arrive = (picture) => {
        this.pictures.set(key, picture);
        if (this.isIncomplete) this.timeline.draw();
      };
      recording.tile(scale, number).then(arrive, () => this.pictures.delete(key));
    }
    return this.pictures.get(key);
  }

  spectrum() {
    const { timeline } = this, { recording, spectrumTop } = timeline;
    const height = timeline.lanesTop - spectrumTop;
    this.fill("#000004", GUTTER, spectrumTop, timeline.plotWidth, height);
    this.isIncomplete = false;
    for (const tile of timeline.tilesFor(timeline)) {
      const picture = this.picture(recording, tile);
      this.isIncomplete ||= !picture;
      if (!picture) continue;
      const left = timeline.xAt(tile.start);
      const right = timeline.xAt(tile.start + picture.width * recording.scales[tile.scale].columnSeconds);
      this.pen.drawImage(picture, Math.floor(left), spectrumTop, Math.ceil(right) - Math.floor(left), height);
    }
  }

  axis() {
    const { timeline } = this;
    const step = TICKS.find((seconds) => (seconds / timeline.seconds) * timeline.plotWidth > 85) ?? TICKS.at(-1);
    const decimals = Math.max(0, -Math.floor(Math.log10(step)));
    for (let tick = Math.ceil(timeline.from / step); tick * step <= timeline.to; tick++) {
      const x = Math.round(timeline.xAt(tick * step));
      this.fill(SOFT, x, OVERVIEW + 6, 1, AXIS - 6);
      this.text(clock(tick * step, decimals), x + 4, OVERVIEW + AXIS / 2 + 1, SOFT);
    }
  }

  lanes() {
    const { timeline } = this;
    for (const [label, top] of timeline.lanes) {
      for (const [start, end] of timeline.uncheckedFor(label)) {
        const left = Math.max(0, timeline.xAt(start)), right = Math.min(timeline.width, timeline.xAt(end));
        if (right > left) this.fill(this.hatching, left, top, right - left, timeline.laneHeight);
      }
      this.fill(LINE, 0, Math.round(top + timeline.laneHeight) - 1, timeline.width, timeline.laneHeight > 6 ? 1 : 0);
    }
    for (const item of timeline.visible) this.item(item);
    for (const item of timeline.visible) if (item.mark) this.mark(item);
    const leftOut = timeline.labels.length - timeline.lanes.size;
    if (leftOut) {
      const words = `${counted(leftOut, "more label")} with nothing in this view`;
      this.text(words, GUTTER + 8, timeline.lanesBottom + FOOTNOTE / 2, SOFT);
    }
  }

  item(item) {
    const { pen } = this, box = this.timeline.boxOf(item);
    const [left, top, width, height] = box;
    const colour = item.look === "rejected" ? "#8a919e" : colourOf(item.label);
    if (item.look === "solid") return this.fill(colour, ...box);
    if (item.look === "wrong") return this.fill("#000", ...box);
    if (width <= 3 || height <= 3) return this.fill(`${colour}70`, ...box); // There is no room for an outline.
    this.fill("#fff", ...box);
    if (item.look === "proposed") this.fill(`${colour}40`, ...box);
    if (item.look === "rejected") this.fill(colour, left, top + height / 2 - 0.5, width, 1);
    pen.setLineDash(item.look === "proposed" ? [4, 2] : []);
    Object.assign(pen, { strokeStyle: colour, lineWidth: 1 }).strokeRect(left + 0.5, top + 0.5, width - 1, height - 1);
    pen.setLineDash([]);
  }

  mark(item) {
    const [left, top, width, height] = this.timeline.boxOf(item);
    const middle = (Math.max(left, GUTTER) + Math.min(left + width, this.timeline.width)) / 2;
    const size = Math.min(11, height + 2);
    this.fill("#000", middle - size / 2, top + (height - size) / 2, size, size);
    if (size > 8) this.text(item.mark, middle, top + height / 2 + 0.5, "#fff", "center");
  }

  chosen() {
    const { timeline, pen } = this, { chosen, spectrumTop } = timeline;
    if (!chosen || !timeline.isInView(chosen)) return;
    const height = timeline.lanesTop - spectrumTop;
    const [left, right] = [chosen.start, chosen.end].map((time) => clamp(timeline.xAt(time), -10, timeline.width + 10));
    this.fill("#0004", 0, spectrumTop, left, height);
    this.fill("#0004", right, spectrumTop, timeline.width - right, height);
    for (const x of [left, right]) {
      this.fill(EDGE, x - 0.75, spectrumTop, 1.5, height);
      if (timeline.hasHandles) this.fill(EDGE, x - 3.5, spectrumTop + height / 2 - 15, 7, 30);
    }
    if (timeline.lanes.has(chosen.label)) {
      Object.assign(pen, { strokeStyle: INK, lineWidth: 2 }).strokeRect(...timeline.boxOf(chosen));
    }
  }

  // Where lanes are thinner than a line of text, their names take turns in several columns.
  gutter() {
    const { timeline } = this, { laneHeight, spectrumTop, lanesTop } = timeline;
    this.fill(PANEL, 0, 0, GUTTER, timeline.canvas.clientHeight);
    this.fill(LINE, GUTTER - 1, 0, 1, timeline.canvas.clientHeight);
    for (const { name, height } of timeline.recording.pitches ?? []) {
      const y = lanesTop - height * (lanesTop - spectrumTop);
      this.fill(SOFT, GUTTER - 5, Math.round(y), 5, 1);
      this.text(name, GUTTER - 9, y + 1, SOFT, "right");
    }
    const columns = Math.ceil((NAME_HEIGHT - 2) / laneHeight), columnWidth = (GUTTER - 10) / columns;
    [...timeline.lanes].forEach(([label, top], lane) => {
      const colour = colourOf(label), x = 8 + (lane % columns) * columnWidth;
      this.fill(colour, GUTTER - 4, top + laneHeight / 8, 3, (laneHeight * 3) / 4);
      this.text(this.shortened(label, columnWidth - 6), x, top + laneHeight / 2 + 0.5, columns > 1 ? colour : INK);
    });
  }

  // Every item of the recording. There may be thousands, so it is drawn again only when they change.
  miniature() {
    const { items, plotWidth, recording } = this.timeline;
    const width = Math.round(plotWidth * devicePixelRatio), scale = width / recording.duration;
    if (this.drawn?.items === items && this.drawn.canvas.width === width) return this.drawn.canvas;
    const canvas = element("canvas", { width, height: OVERVIEW }), pen = canvas.getContext("2d");
    const lastPixels = {};
    for (const { start, end, label, look } of items) {
      const left = Math.round(start * scale), right = Math.round(end * scale);
      if (look === "rejected" || lastPixels[look] === left + right) continue;
      lastPixels[look] = left + right;
      const colour = look === "wrong" ? "#000000" : colourOf(label);
      pen.fillStyle = look === "solid" ? colour : `${colour}70`;
      pen.fillRect(left, look === "solid" ? 5 : 14, Math.max(1, right - left), 7);
    }
    this.drawn = { items, canvas };
    return canvas;
  }

  overview() {
    const { timeline } = this, { duration } = timeline.recording;
    const xAt = (time) => GUTTER + (time / duration) * timeline.plotWidth;
    const span = (start, end, least) => [xAt(start), Math.max(least, xAt(end) - xAt(start))];
    this.text(`all ${clock(duration)}`, 8, OVERVIEW / 2, SOFT);
    for (const [start, end] of timeline.uncheckedFor(null)) {
      const [left, width] = span(start, end, 0);
      this.fill(this.hatching, left, 0, width, OVERVIEW);
    }
    this.pen.drawImage(this.miniature(), GUTTER, 0, timeline.plotWidth, OVERVIEW);
    this.fill(LINE, 0, OVERVIEW - 1, timeline.width, 1);
    const [left, width] = span(timeline.from, timeline.to, 4);
    this.fill(`${ACCENT}18`, left, 1, width, OVERVIEW - 3);
    Object.assign(this.pen, { strokeStyle: ACCENT, lineWidth: 1.5 }).strokeRect(left + 0.5, 1, width - 1.5, OVERVIEW - 3);
  }
}

function hatching(pen) {
  const square = element("canvas", { width: 8, height: 8 }), small = square.getContext("2d");
  small.fillStyle = "#f1f2f5";
  small.fillRect(0, 0, 8, 8);
  small.fillStyle = "#cfd3db";
  for (let step = 0; step < 8; step++) small.fillRect(step, 7 - step, 1, 1);
  return pen.createPattern(square, "repeat");
}
