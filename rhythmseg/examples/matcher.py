"""A set of examples as a detector."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from rhythmseg import __version__
from rhythmseg.audio.stream import AudioFile
from rhythmseg.config import make_config
from rhythmseg.corpus import Recording
from rhythmseg.detector.base import Detector, Summarised
from rhythmseg.detector.decoders import ScoredIntervals
from rhythmseg.detector.history import History, KnownRecording
from rhythmseg.detector.windows import Batch, Windowing
from rhythmseg.errors import some
from rhythmseg.examples.choosing import Example, examples_in
from rhythmseg.examples.embedding import HOP, SAMPLE_RATE
from rhythmseg.examples.features import CONTEXT_SECONDS, Features, Melody, Timbre
from rhythmseg.examples.judging import judge
from rhythmseg.examples.search import Matches, Search
from rhythmseg.examples.sources import labelled_recordings
from rhythmseg.examples.templates import Template, make_templates
from rhythmseg.model import hardware, storage
from rhythmseg.progress import log
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.timeline.segments import Segment, as_rows
from rhythmseg.timeline.timing import Grid

WEIGHTS = Path(__file__).with_name("embedding.pt")
GRID = Grid(SAMPLE_RATE, HOP)
STRIDE_SECONDS = 50
SUPPORT_WINDOWS = 5  # On either side of a window, so about four minutes.


class Matcher(Detector):
    """What `rhythmseg.find` gives, and what `rhythmseg.load` gives for the file that it saves.

    Args:
        labels: The names of the classes.
        templates: The examples of each, and any rejected ones.
        weights: Those of the embedding with which the templates were made.
        source: The folder that the examples came from. `test` and `tune` look there for labelled recordings.
        thresholds, history: As for any detector.
        places: Where the examples lie, for the digest of each sound that gave any.
    """

    margin = CONTEXT_SECONDS * SAMPLE_RATE
    batch_samples = 0  # A window is long enough to keep a device busy, so each batch holds one.

    def __init__(
        self,
        labels: list[str],
        templates: list[Template],
        weights: dict[str, torch.Tensor],
        source: str,
        thresholds: Thresholds | None = None,
        history: History | None = None,
        places: dict[str, list[Segment]] | None = None,
    ) -> None:
        longest = max(template.seconds for template in templates)
        slack = longest / 4
        # The slowest match is twice as long as its example, and must fit whole into the overlap of two windows.
        overlap = 2 * longest + 2 * slack
        stride = GRID.frames(max(STRIDE_SECONDS, overlap))
        windowing = Windowing(GRID, stride + GRID.frames(overlap) + 1, stride, takes_any_length=True)
        settings = {
            "name": "examples",
            "task": "interval",
            "frontend": {"sample_rate": SAMPLE_RATE, "hop": HOP, "bins": 64},  # For the spectrogram of a report.
            "window": {"seconds": windowing.seconds, "stride": windowing.stride_seconds},
            "data": {"root": source},
        }
        super().__init__(make_config(settings), ScoredIntervals(labels, windowing, slack), thresholds, history)
        self.templates, self.weights, self.source = templates, weights, source
        self.places = places or {}
        self.features = _features(weights)
        self.to("cpu")

    @property
    def compared_by(self) -> dict[str, str]:
        """For each label, either melody or timbre."""
        return {self.labels[template.label]: template.compared_by for template in self.templates}

    @property
    def runs_on(self) -> str:
        return f"{hardware.describe(self.device)} in float32"

    def examples_in(self, sound: AudioFile) -> list[Segment]:
        return self.places.get(sound.digest, [])

    def to(self, device: Any) -> Self:
        self.device = torch.device(device)
        for features in self.features.values():
            features.to(self.device)
        # A CPU is fastest while the templates that it aligns at once fit its cache.
        together = hardware.batch_samples(self.device) // 2**18
        self.search = Search(self.templates, self.features, self.device, together)
        return self

    def summarise(self, batch: Batch) -> list[np.ndarray]:
        """One window on its own. In a recording, the windows around it have a say too."""
        matches = self._match(batch)
        return self._rows(matches, [matches])

    def map_batches(self, work: Callable[[Batch], Summarised], queue: Iterable[Batch]) -> Iterator[Summarised]:
        """In place of `work`, which would judge each window alone. A window waits for the later ones near it."""
        nearby: deque[Matches] = deque()
        waiting: deque[tuple[Batch, Matches]] = deque()

        def release() -> Summarised:
            batch, matches = waiting.popleft()
            while len(nearby) > SUPPORT_WINDOWS + 1 + len(waiting):
                nearby.popleft()
            return batch, self._rows(matches, list(nearby))

        for batch, matches in hardware.side_by_side(lambda batch: (batch, self._match(batch)), queue, self.device):
            nearby.append(matches)
            waiting.append((batch, matches))
            if len(waiting) > SUPPORT_WINDOWS:
                yield release()
        while waiting:
            yield release()

    @torch.inference_mode()
    def _match(self, batch: Batch) -> Matches:
        return self.search(torch.from_numpy(batch.samples).to(self.device))

    @torch.inference_mode()
    def _rows(self, matches: Matches, nearby: list[Matches]) -> list[np.ndarray]:
        features = {label: self.features[name] for label, name in self.search.compared_by.items()}
        rows = np.column_stack(judge(matches, nearby, features).columns)
        rows[:, :2] -= CONTEXT_SECONDS
        return [rows]

    def save(self, path: str | PathLike[str]) -> None:
        contents = {
            "format_version": storage.FORMAT_VERSION,
            "package_version": __version__,
            "labels": self.labels,
            "templates": [asdict(template) for template in self.templates],
            "embedding": self.weights,
            "source": self.source,
            "places": {digest: as_rows(examples) for digest, examples in self.places.items()},
            "thresholds": self.thresholds.as_stored(),
            **self.history.as_stored(),
        }
        storage.write(Path(path), contents)

    @classmethod
    def restore(cls, contents: dict[str, Any], file: Path) -> Self:
        """From what `save` wrote to `file`. Tensors are copied, so that the file can be replaced."""
        with storage.refusing_damage(file):
            labels = list(contents["labels"])
            templates = [Template(**stored | {"frames": stored["frames"].clone()}) for stored in contents["templates"]]
            weights = {name: tensor.clone() for name, tensor in contents["embedding"].items()}
            thresholds = Thresholds.shared(len(labels), **contents["thresholds"])
            history = History.from_stored(contents)
            places = {digest: [Segment(*row) for row in rows] for digest, rows in contents.get("places", {}).items()}
            return cls(labels, templates, weights, contents["source"], thresholds, history, places)

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for template in self.templates:
            digest.update(f"{template.label} {template.is_rejected} {template.seconds}".encode())
        for tensor in *(template.frames for template in self.templates), *self.weights.values():
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()


def find(
    examples: str | PathLike[str], device: str | None = None, tier: str | None = None, encoding: str | None = None
) -> Matcher:
    """Make a detector that finds more of what some examples show. Its `predict` searches a recording.

    Args:
        examples: A table with the columns file,start,end,label, a labelled recording, a corpus, or a folder of clips.
            A label that starts with `!`, such as `!Fanfare`, marks a stretch that is not a Fanfare.
        device: Such as cpu, cuda:1 or mps. By default, an NVIDIA GPU if there is one.
        tier: Which tier or annotator to read, in a file that has several.
        encoding: That of text files. By default it is detected.
    """
    path = Path(examples).expanduser()
    return from_recordings(labelled_recordings(path, tier, encoding), path, device)


def from_recordings(recordings: Sequence[Recording], source: Path, device: str | None = None) -> Matcher:
    """The examples are the recordings' `segments` and `rejected`. `source` is the file or folder that gave them."""
    target = hardware.pick_device(device)
    marked = examples_in(recordings, source)
    labels = sorted({example.label for example in marked})
    weights = torch.load(WEIGHTS, map_location="cpu", weights_only=True)
    templates = make_templates(marked, labels, _features(weights))
    used = {example.recording.audio.digest: example.recording for example in marked}
    known = [replace(KnownRecording.of(recording), split="train", inherited=True) for recording in used.values()]
    folder = source if source.is_dir() else source.parent
    matcher = Matcher(
        labels, templates, weights, str(folder.absolute()), history=History(None, known), places=_places(marked)
    )
    for name in "melody", "timbre":
        if own := [label for label, compared_by in matcher.compared_by.items() if compared_by == name]:
            log.info(f"Searching by {name} for {some(own, 10)}")
    return matcher.to(target)


def _places(examples: list[Example]) -> dict[str, list[Segment]]:
    places = defaultdict(list)
    for example in examples:
        if not example.is_rejected:
            place = Segment(float(example.start), float(example.end), example.label)
            places[example.recording.audio.digest].append(place)
    return dict(places)


def _features(weights: dict[str, torch.Tensor]) -> dict[str, Features]:
    melody = Melody()
    melody.embedding.load_state_dict(weights)
    return {"melody": melody, "timbre": Timbre()}
