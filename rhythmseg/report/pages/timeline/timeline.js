// The timeline that the report and the review share: what it holds, and where each part of it lies.
// From the top it has an overview of the whole recording, a time axis, the spectrogram, and a lane for each label.
const GUTTER = 130, OVERVIEW = 26, AXIS = 20;
const LEAST_SPECTRUM = 130, TALLEST_LANE = 34, NAME_HEIGHT = 13, FOOTNOTE = 18;

class Timeline {
  // { duration, scales: [{ columnSeconds, tileSeconds }], pitches, tile(scale, number) }, where tile promises a picture.
  recording = null;
  labels = [];
  // { start, end, label, look, half, mark }. A look is solid, outline, proposed or rejected; a half is upper or lower.
  items = [];
  uncheckedFor = () => []; // From a label, or null for all of them, to pairs of start and end.
  chosen = null;
  playhead = 0;
  from = 0;
  to = 1;
  lanes = new Map(); // The top of each label's lane, for those that have one now.
  isLayoutHeld = false; // Lanes must not move under a drag.

  constructor(canvas) {
    this.canvas = canvas;
    this.painter = new Painter(this);
    canvas.timeline = this;
    this.needle = element("div", { id: "playhead" }); // Apart from the canvas, so that playing repaints nothing.
    canvas.after(this.needle);
    this.width = canvas.clientWidth;
    new ResizeObserver(() => {
      this.width = canvas.clientWidth;
      this.draw();
    }).observe(canvas);
  }

  get seconds() { return this.to - this.from; }
  get plotWidth() { return this.width - GUTTER; }
  get spectrumTop() { return OVERVIEW + AXIS; }

  xAt(time) { return GUTTER + ((time - this.from) / this.seconds) * this.plotWidth; }
  timeAt(x) { return this.from + ((x - GUTTER) / this.plotWidth) * this.seconds; }
  isInView(item) { return item.end > this.from && item.start < this.to; }

  view(from, seconds = this.seconds) {
    Object.assign(this, viewWithin(this.recording, from, seconds));
    this.draw();
  }

  // A long item fills the view, and a short one keeps some of its surroundings.
  viewOf(item, recording = this.recording) {
    const length = item.end - item.start;
    const seconds = clamp(this.seconds, 1.5 * length, 8 * length);
    return viewWithin(recording, (item.start + item.end - seconds) / 2, seconds);
  }

  bringIntoView(item) {
    const { from, to } = this.viewOf(item);
    this.view(from, to - from);
  }

  // Without a time to hold still, the chosen item stays in view, or else the playhead.
  zoom(factor, around) {
    const seconds = viewWithin(this.recording, 0, this.seconds * factor).to;
    if (around !== undefined) return this.view(around - ((around - this.from) / this.seconds) * seconds, seconds);
    let centre = (this.from + this.to) / 2;
    if (this.chosen && this.isInView(this.chosen)) centre = (this.chosen.start + this.chosen.end) / 2;
    else if (this.playhead > this.from && this.playhead < this.to) centre = this.playhead;
    this.view(centre - seconds / 2, seconds);
  }

  // The view turns its page when the sound plays out of it.
  movePlayhead(time) {
    const isLeaving = this.playhead <= this.to && time > this.to && time - this.playhead < 0.5;
    this.playhead = time;
    if (isLeaving) this.view(this.to);
    this.placeNeedle();
  }

  placeNeedle() {
    this.needle.hidden = !this.recording || this.playhead < this.from || this.playhead > this.to;
    this.needle.style.top = `${this.spectrumTop}px`;
    this.needle.style.transform = `translateX(${this.xAt(this.playhead)}px)`;
  }

  draw() {
    if (this.isDrawDue || !this.recording) return;
    this.isDrawDue = true;
    requestAnimationFrame(() => {
      this.isDrawDue = false;
      this.visible = this.items.filter((item) => this.isInView(item));
      if (!this.isLayoutHeld) this.layOut();
      this.painter.paint();
      this.placeNeedle();
    });
  }

  // Nothing scrolls. If the lanes do not all fit, the empty ones go, and then the rest get thinner.
  layOut() {
    let room = this.canvas.clientHeight - this.spectrumTop - LEAST_SPECTRUM;
    let labels = this.labels;
    const isCrowded = labels.length * 1.5 * NAME_HEIGHT > room;
    if (isCrowded) {
      const inView = new Set([...this.visible.map((item) => item.label), this.chosen?.label]);
      labels = labels.filter((label) => inView.has(label));
      room -= FOOTNOTE;
    }
    this.laneHeight = Math.min(TALLEST_LANE, room / labels.length);
    this.lanesBottom = this.canvas.clientHeight - (isCrowded ? FOOTNOTE : 0);
    this.lanesTop = this.lanesBottom - labels.length * this.laneHeight;
    if (isCrowded) this.lanesTop = this.lanesBottom - room; // The spectrogram keeps its height as lanes come and go.
    this.lanes = new Map(labels.map((label, lane) => [label, this.lanesTop + lane * this.laneHeight]));
  }

  // Left, top, width and height. The missing pixel parts items that touch.
  boxOf(item) {
    const left = Math.max(this.xAt(item.start), -10);
    const right = Math.min(this.xAt(item.end), this.width + 10);
    const padding = this.laneHeight / 8;
    let top = this.lanes.get(item.label) + padding;
    let height = this.laneHeight - 2 * padding;
    if (item.half) height = (height - padding) / 2;
    if (item.half === "lower") top += height + padding;
    return [left, top, Math.max(2, right - left - 1), height];
  }

  partAt(y) {
    if (y < OVERVIEW) return "overview";
    if (y < this.spectrumTop) return "axis";
    return y < this.lanesTop ? "spectrum" : "lanes";
  }

  // The nearest item, with a few pixels' grace for thin ones. Of two under the pointer, the narrower.
  itemAt(x, y) {
    const hits = [];
    for (const item of this.visible) {
      const [left, top, width, height] = this.boxOf(item);
      const distance = Math.max(0, left - x, x - left - width);
      if (distance < 5 && y > top - 2 && y < top + height + 2) hits.push({ item, distance, width });
    }
    hits.sort((a, b) => a.distance - b.distance || a.width - b.width);
    return hits[0]?.item;
  }

  // The tiles that a view needs, from the coarsest scale whose columns are at most two pixels wide.
  tilesFor({ from, to }, recording = this.recording) {
    const pixelSeconds = (to - from) / this.plotWidth;
    const scale = Math.max(0, recording.scales.findLastIndex((each) => each.columnSeconds <= 2 * pixelSeconds));
    const { tileSeconds, start = 0 } = recording.scales[scale];
    const tiles = [];
    for (let number = Math.floor((from - start) / tileSeconds); start + number * tileSeconds < to; number++) {
      tiles.push({ scale, number, start: start + number * tileSeconds });
    }
    return tiles;
  }
}

function viewWithin(recording, from, seconds) {
  const shortest = Math.min(recording.duration, 40 * recording.scales[0].columnSeconds);
  seconds = clamp(seconds, shortest, recording.duration);
  from = clamp(from, 0, recording.duration - seconds);
  return { from, to: from + seconds };
}

// The parts from 0 to `duration` that none of the pairs covers.
function gapsBetween(pairs, duration) {
  const gaps = [];
  let reached = 0;
  for (const [start, end] of [...pairs].sort((a, b) => a[0] - b[0])) {
    if (start > reached) gaps.push([reached, start]);
    reached = Math.max(reached, end);
  }
  return reached < duration ? [...gaps, [reached, duration]] : gaps;
}
