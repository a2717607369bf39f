"""An exported model: one ONNX file, which ONNX Runtime runs without torch.

Its graph turns the samples of one window into the rows that the decoder takes. All else is JSON in its metadata.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from rhythmseg import __version__
from rhythmseg.config import make_config
from rhythmseg.detector import decoders, threads
from rhythmseg.detector.base import Detector, Summarised
from rhythmseg.detector.history import History
from rhythmseg.detector.windows import Batch, Windowing
from rhythmseg.errors import InputError
from rhythmseg.files import atomic
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.timeline.timing import Grid

FORMAT_VERSION = 1
METADATA_KEY = "rhythmseg"
INPUT = "samples"  # One window and its margins, with a row for each hop.
OUTPUTS = ["rows", "is_finite", "power"]
# These names are part of the format.
DECODERS: dict[str, type[decoders.Decoder]] = {
    "frame_sections": decoders.FrameSections,
    "sliding_clips": decoders.SlidingClips,
    "whole_sections": decoders.WholeSections,
    "active_runs": decoders.ActiveRuns,
    "scored_intervals": decoders.ScoredIntervals,
}
ONNX_START, ZIP_START = b"\x08", b"PK"
METADATA_FIELD, KEY_FIELD, VALUE_FIELD = 14, 1, 2  # Their numbers in onnx.proto.
FIELD_OF_BYTES = 2
ONLY_FATAL_MESSAGES = 4
DAMAGED = "is not a model that `rhythmseg export` wrote, is damaged, or needs a later rhythmseg."


class ExportedModel(Detector):
    """What `rhythmseg.load` gives for an exported file. It runs on the CPU, in float32.

    Args:
        contents: The bytes of the file.
        file: Its name, for messages.
    """

    def __init__(self, contents: bytes, file: Path) -> None:
        self.contents = contents
        self.file = file
        with _refusing_damage(file):
            self.session = _session(contents)
            self.description = self.session.get_modelmeta().custom_metadata_map[METADATA_KEY]
            stored = json.loads(self.description)
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(f"was exported by rhythmseg {stored['package_version']}. Upgrade to open it.", file)
            config = make_config(stored["config"])
            decoder = _restore_decoder(stored["decoder"], stored["labels"], config.grid)
            thresholds = Thresholds.shared(len(decoder.labels), **stored["thresholds"])
            super().__init__(config, decoder, thresholds, History.from_stored(stored))
            self.margin = stored["margin"]
            self.parameter_count = stored["parameters"]
        self.threads = min(threads.usable_cores(), threads.MOST)

    @property
    def runs_on(self) -> str:
        return f"{threads.in_words(self.threads)} in float32, through ONNX Runtime"

    def map_batches(self, work: Callable[[Batch], Summarised], queue: Iterable[Batch]) -> Iterator[Summarised]:
        with ThreadPoolExecutor(self.threads) as pool:
            yield from threads.in_order(work, queue, pool, self.threads)

    def summarise(self, batch: Batch) -> list[np.ndarray]:
        summaries = []
        for start in batch.starts:
            rows, is_finite = self._run(["rows", "is_finite"], batch, start)
            if not is_finite:
                raise InputError("the network gives NaN. Check that the audio's samples lie between -1 and 1.")
            summaries.append(rows)
        return summaries

    def power(self, batch: Batch) -> np.ndarray:
        """The spectrum of the batch's first window, as (bins, frames)."""
        return self._run(["power"], batch, batch.starts[0])[0]

    def _run(self, outputs: list[str], batch: Batch, start: int) -> list[np.ndarray]:
        hop = self.grid.hop
        size = batch.frames * hop + 2 * self.margin
        samples = batch.samples[start * hop - self.margin :][:size]
        if len(samples) < size:  # A recording seldom ends on a whole hop.
            samples = np.pad(samples, (0, size - len(samples)))
        with _refusing_damage(self.file):
            return self.session.run(outputs, {INPUT: samples.reshape(-1, hop)})

    def save(self, path: str | PathLike[str]) -> None:
        graph = self.contents.removesuffix(_as_metadata(self.description))
        with atomic(Path(path)) as file:
            file.write(with_description(graph, self))

    def checksum(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.contents)


def is_export(file: Path) -> bool:
    """Torch's files are ZIP archives."""
    with file.open("rb") as opened:
        start = opened.read(2)
    return start.startswith(ONNX_START) or (file.suffix.lower() == ".onnx" and start != ZIP_START)


def with_description(graph: bytes, detector: Detector) -> bytes:
    """A file's contents, from an ONNX model and the detector that it stands for."""
    description = {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "config": asdict(detector.config),
        "labels": detector.labels,
        "thresholds": detector.thresholds.as_stored(),
        "decoder": _describe_decoder(detector.decoder),
        "margin": detector.margin,
        "parameters": detector.parameter_count,
        **detector.history.as_stored(),
    }
    return graph + _as_metadata(json.dumps(description))


def _as_metadata(description: str) -> bytes:
    """An entry to append to an ONNX file. The library onnx would do it, but is large, and slow to import."""
    entry = _field(KEY_FIELD, METADATA_KEY.encode()) + _field(VALUE_FIELD, description.encode())
    return _field(METADATA_FIELD, entry)


def _field(number: int, contents: bytes) -> bytes:
    """As Protocol Buffers store one: its number and type, its length in groups of seven bits, and its contents."""
    head = [number << 3 | FIELD_OF_BYTES]
    length = len(contents)
    while length >= 128:
        length, group = divmod(length, 128)
        head.append(128 + group)
    return bytes([*head, length]) + contents


def _describe_decoder(decoder: decoders.Decoder) -> dict[str, Any]:
    names = {kind: name for name, kind in DECODERS.items()}
    windowing = asdict(decoder.windowing)
    del windowing["grid"]
    return {
        "name": names[type(decoder)],
        "windowing": windowing,
        "options": {"slack": decoder.slack} if isinstance(decoder, decoders.ScoredIntervals) else {},
        "rejects_foreign": decoder.rejects_foreign,
    }


def _restore_decoder(stored: dict[str, Any], labels: list[str], grid: Grid) -> decoders.Decoder:
    windowing = Windowing(grid, **stored["windowing"])
    decoder = DECODERS[stored["name"]](labels, windowing, **stored["options"])
    decoder.rejects_foreign = stored["rejects_foreign"]
    return decoder


def _session(contents: bytes) -> Any:
    """It knows only ONNX Runtime's own operators, and can read no other file."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or else ONNX Runtime reports its use to its maker.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each core gets a window of its own.
    options.log_severity_level = ONLY_FATAL_MESSAGES
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # A graph may name other files for its weights. They are looked for in a folder that can hold none.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", __file__)
    return onnxruntime.InferenceSession(
        contents, options, ["CPUExecutionProvider"], enable_fallback=False, read_config_from_model=False
    )


@contextlib.contextmanager
def _refusing_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise InputError(DAMAGED, file) from error
