from hypothesis import strategies as st

from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment

LABELS = ["a", "b", "c"]


def intervals(*rows):
    return Intervals.of([Segment(*row) for row in rows], LABELS)


@st.composite
def events(draw, min_size=0):
    """Crowded enough to touch and overlap, and each with a confidence of its own."""
    rows = draw(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 20), st.sampled_from(LABELS)), min_size=min_size))
    ranks = draw(st.permutations(range(len(rows))))
    return intervals(
        *((start, start + length, label, (rank + 1) / 256) for (start, length, label), rank in zip(rows, ranks))
    )


@st.composite
def sections(draw):
    """They tile 100 seconds in quarters of a second, and neighbours differ."""
    edges = [0, *sorted(draw(st.sets(st.integers(1, 399), min_size=1, max_size=25))), 400]
    rows, label = [], 0
    for start, end in zip(edges, edges[1:]):
        label = (label + draw(st.integers(1, 2))) % 3
        rows.append((start / 4, end / 4, LABELS[label]))
    return intervals(*rows)
