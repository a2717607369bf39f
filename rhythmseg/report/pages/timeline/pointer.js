// What the mouse does on a timeline. The wheel zooms and a drag moves the view, unless the page takes the drag.
// `page` has onClick(place), and may have dragAt(place), which gives { cursor, move(time), end(), cancel() } or nothing.
const DRAG_PIXELS = 4;

function bindPointer(timeline, page) {
  const { canvas } = timeline;
  let grip = null;

  function placeOf({ offsetX: x, offsetY: y }) {
    const part = timeline.partAt(y);
    const item = part === "lanes" ? timeline.itemAt(x, y) : undefined;
    return { x, part, item, time: clamp(timeline.timeAt(Math.max(x, GUTTER)), 0, timeline.recording.duration) };
  }

  function centreOn(x) {
    timeline.view(((x - GUTTER) / timeline.plotWidth) * timeline.recording.duration - timeline.seconds / 2);
  }

  function release() {
    grip = null;
    timeline.isLayoutHeld = false;
    timeline.draw();
  }

  canvas.onpointerdown = (event) => {
    if (!timeline.visible || event.button !== 0 || event.offsetX < GUTTER - DRAG_PIXELS) return;
    const place = placeOf(event);
    grip = { place, from: timeline.from, drag: page.dragAt?.(place), hasMoved: false };
    timeline.isLayoutHeld = true;
    canvas.setPointerCapture(event.pointerId);
    if (place.part === "overview") centreOn(place.x);
  };

  canvas.onpointermove = (event) => {
    if (!timeline.visible) return;
    const place = placeOf(event);
    if (!grip) {
      canvas.style.cursor = page.dragAt?.(place)?.cursor ?? (place.item ? "pointer" : "grab");
      canvas.title = place.item?.label ?? "";
      return;
    }
    grip.hasMoved ||= Math.abs(place.x - grip.place.x) > DRAG_PIXELS;
    if (!grip.hasMoved) return;
    if (grip.place.part === "overview") centreOn(place.x);
    else if (grip.drag) grip.drag.move(place.time);
    else timeline.view(grip.from + timeline.timeAt(grip.place.x) - timeline.timeAt(place.x));
  };

  canvas.onpointerup = () => {
    if (!grip) return;
    if (grip.hasMoved) grip.drag?.end();
    else if (grip.place.part !== "overview") page.onClick(grip.place);
    release();
  };

  canvas.onpointercancel = () => {
    grip?.drag?.cancel();
    release();
  };

  canvas.onwheel = (event) => {
    event.preventDefault();
    if (!timeline.visible) return;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) timeline.view(timeline.timeAt(GUTTER + event.deltaX));
    else timeline.zoom(2 ** (event.deltaY / 200), placeOf(event).time);
  };
}

// The buttons and keys that both pages have for the view.
function viewActions(timeline) {
  const whenOpen = (action) => () => timeline.recording && action();
  return {
    "zoom-in": whenOpen(() => timeline.zoom(1 / 2)),
    "zoom-out": whenOpen(() => timeline.zoom(2)),
    "zoom-all": whenOpen(() => timeline.view(0, Infinity)),
    earlier: whenOpen(() => timeline.view(timeline.from - 0.8 * timeline.seconds)),
    later: whenOpen(() => timeline.view(timeline.from + 0.8 * timeline.seconds)),
  };
}

const VIEW_KEYS = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-all", PageUp: "earlier", PageDown: "later" };
