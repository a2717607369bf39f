// What a click and a drag do on the review's timeline: mark a stretch, or move an edge.
const GRIP_PIXELS = 6;
const SHORTEST = 0.01; // Seconds.

const toMillisecond = (time) => Math.min(Math.round(time * 1000) / 1000, timeline.recording.duration);

function onClick({ item, time }) {
  if (!state.sheet) return;
  if (item) {
    choose(item);
    playChosen();
  } else {
    player.moveTo(time); // It stays there, as the place to play from or to split at.
  }
}

function dragAt({ x, part, item, time }) {
  if (!state.sheet || state.isSaving) return null;
  const target = part === "spectrum" ? state.chosen : item;
  const edge = target && target.role !== "rejected" && edgeNear(target, x);
  if (edge) return edgeDrag(target, edge);
  return part === "spectrum" ? stretchDrag(time) : null;
}

function edgeNear(item, x) {
  const distance = (edge) => Math.abs(timeline.xAt(item[edge]) - x);
  const nearer = distance("start") < distance("end") ? "start" : "end";
  return distance(nearer) <= GRIP_PIXELS ? nearer : null;
}

// A label's edge is saved when it is let go. A proposal's waits until the proposal is accepted.
function edgeDrag(item, edge) {
  let moved = item;
  return {
    cursor: "ew-resize",
    move(time) {
      const limited = edge === "start" ? Math.min(time, item.end - SHORTEST) : Math.max(time, item.start + SHORTEST);
      moved = { ...item, [edge]: toMillisecond(Math.max(0, limited)) };
      choose(moved);
    },
    end() {
      if (item.role !== "label") return playChosen();
      decide({ action: "change", old: item.row, new: chosenAs(item.label) }, `moved the ${edge} of ${placeOf(moved)}`);
    },
    cancel: () => choose(item),
  };
}

function stretchDrag(anchor) {
  return {
    cursor: "crosshair",
    move: (time) => chooseStretch(Math.min(anchor, time), Math.max(anchor, time)),
    end: playChosen,
    cancel: () => choose(null),
  };
}

function chooseStretch(start, end) {
  choose({ role: "stretch", start: toMillisecond(start), end: toMillisecond(end) });
}
