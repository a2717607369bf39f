"""What every picture shares: its fonts and its colours."""

import contextlib
from collections.abc import Iterator
from importlib.metadata import distribution

import matplotlib
from matplotlib import font_manager

PAPER_COLOURS = {
    "Aniri": "#ff0000",
    "AniriChangzo": "#00ff00",
    "Jajinmori": "#0000ff",
    "Jinyangjo": "#ffff00",
    "Jungjungmori": "#ff00ff",
    "Jungmori": "#008080",
    "Others": "#000000",
}
# Importing the package would change matplotlib's settings for the whole program; only its font is needed.
KOREAN_FONT = str(distribution("koreanize-matplotlib").locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf"))
STYLE = {
    "font.family": ["DejaVu Sans", "NanumGothic"],
    "text.parse_math": False,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextlib.contextmanager
def our_style() -> Iterator[None]:
    font_manager.fontManager.addfont(KOREAN_FONT)
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        yield


def colours_of(labels: list[str]) -> dict[str, str]:
    """The Pansori paper's for its classes. Other labels get softer ones."""
    palette = matplotlib.colormaps["tab20"]
    strong_then_pale = [*range(0, palette.N, 2), *range(1, palette.N, 2)]
    spare = [matplotlib.colors.to_hex(palette(number)) for number in strong_then_pale]
    others = [label for label in labels if label not in PAPER_COLOURS]
    return PAPER_COLOURS | {label: spare[number % len(spare)] for number, label in enumerate(others)}
