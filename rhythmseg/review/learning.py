"""The jobs of `rhythmseg review`: searching from examples, training again, and running a model.

Each reads the label files and never writes them. Its own files appear whole or not at all, and the proposals come
last, so a job may be killed at any moment.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rhythmseg.corpus import Corpus, Recording, group_labels
from rhythmseg.detector import Detector
from rhythmseg.detector.exported import ExportedModel
from rhythmseg.errors import InputError, some
from rhythmseg.examples.embedding import SAMPLE_RATE
from rhythmseg.loading import load
from rhythmseg.model.hardware import keep_freed_memory
from rhythmseg.model.trained import TrainedModel
from rhythmseg.progress import warn
from rhythmseg.review import guesses, matching, material, proposing
from rhythmseg.review.proposals import FOLDER, Proposals

ROUNDS = "rounds"
LATEST_MODEL = "model.ckpt"
MOST_GUESSED_SECONDS = 5 * 3600  # Of recordings that nobody has touched.
NOTHING_READABLE = "None of the labelled recordings can be read. `rhythmseg check` says why."

Progress = Callable[[float, str], None]


def search(
    root: Path,
    labels: list[str] | None,
    progress: Progress,
    kind: str = "events",
    tier: str | None = None,
    encoding: str | None = None,
) -> None:
    """Find more like the accepted events of these labels, or of all. Other labels keep their proposals.

    Sections are told apart from each other, not found one by one, so for them this trains.
    """
    if kind == "sections":
        train(root, progress, kind=kind, tier=tier, encoding=encoding)
        return
    progress(0, "Reading the examples")
    recordings = material.read_recordings(root, kind, tier, encoding)
    detector = _matcher(root, recordings, labels)
    found = proposing.run_over(detector, recordings, _stage(progress, 0.05, 1, "Searching"))
    proposing.write_table(root, _joined(found, proposing.read_table(root), detector.labels))


def train(
    root: Path,
    progress: Progress,
    model: Path | None = None,
    kind: str = "events",
    tier: str | None = None,
    encoding: str | None = None,
) -> None:
    """Make a new model from all the decisions so far, keep it, and propose anew with it.

    A network goes on from the last round, or from `model` if no round has started from that yet. A new network needs
    checked time, so until most labels have enough of it, the model for events is a matcher.
    """
    keep_freed_memory()
    progress(0, "Reading the labels")
    recordings = material.read_recordings(root, kind, tier, encoding)
    usable = material.to_learn_from(recordings, root)
    labels = _labels_of(usable)
    earlier = _earlier_network(root, kind, model)
    number = _next_round(root)
    detector: Detector
    if earlier or kind == "sections" or len(guesses.labels_to_guess(labels, usable)) <= len(labels) / 2:
        detector = _network(root, usable, kind, earlier, model, number, progress)
        proposing_progress = _stage(progress, 0.85, 1, "Listening")
    else:
        detector = _matcher(root, usable, None)
        proposing_progress = _stage(progress, 0.05, 1, "Searching")
    detector.save(root / FOLDER / ROUNDS / f"{number:04}.ckpt")
    detector.save(root / FOLDER / LATEST_MODEL)
    found = proposing.run_over(detector, recordings, proposing_progress)
    kept = proposing.read_table(root) if model else {}  # A matcher lacks the labels that nobody has accepted yet.
    proposing.write_table(root, _joined(found, kept, detector.labels))


def propose(
    root: Path,
    model: Path,
    progress: Progress,
    kind: str = "events",
    tier: str | None = None,
    encoding: str | None = None,
) -> None:
    """Replace the proposals with those of a model."""
    progress(0, "Opening the model")
    detector = _open(model, kind)
    recordings = material.read_recordings(root, kind, tier, encoding)
    proposing.write_table(root, proposing.run_over(detector, recordings, _stage(progress, 0.05, 1, "Listening")))


def _stage(progress: Progress, first: float, last: float, message: str) -> Callable[[float], None]:
    """Reports the share of one stage as a share of the whole job."""
    return lambda share: progress(first + share * (last - first), message)


def _open(model: Path, kind: str) -> Detector:
    detector = load(model)
    if detector.kind != kind:
        raise InputError(f"finds {detector.kind}, but this folder is reviewed as {kind}.", model)
    return detector


def _labels_of(recordings: list[Recording]) -> list[str]:
    return sorted({segment.label for recording in recordings for segment in recording.annotated})


def _matcher(root: Path, recordings: list[Recording], labels: list[str] | None) -> Detector:
    marked = [each for each in material.to_learn_from(recordings, root) if each.segments or each.rejected]
    sounds = [sound for each in marked if (sound := material.decoded(each, SAMPLE_RATE))]
    accepted = _labels_of(sounds)
    if not accepted:
        raise InputError(NOTHING_READABLE)
    if missing := [label for label in labels or [] if label not in accepted]:
        raise InputError(f"There is no example of {some(missing)} to search with. Mark or accept one first.")
    return matching.grown_matcher(sounds, labels or accepted, root)


def _network(
    root: Path,
    recordings: list[Recording],
    kind: str,
    earlier: TrainedModel | None,
    model: Path | None,
    number: int,
    progress: Progress,
) -> Detector:
    from rhythmseg.review import retraining  # Lightning takes seconds to import, and a search does without it.

    config = earlier.config if earlier else retraining.first_config(kind, recordings)
    start_from = str(model.absolute()) if model else config.start_from
    # The round's number is its seed, so that each round hears other windows.
    config = replace(config, seed=number, start_from=start_from, data=replace(config.data, root=str(root.absolute())))
    # Sections need no negatives. Guesses serve there only so that the user's own model forgets nothing.
    uses_guesses = kind == "events" or bool(earlier and start_from)
    sample_rate = config.frontend.sample_rate
    sounds = _decode(recordings, sample_rate, uses_guesses, _stage(progress, 0, 0.05, "Reading the audio"))
    if earlier and earlier.history.grouping:
        group_labels(Corpus(root, recordings=sounds), earlier.history.grouping)
    labels = _labels_of(sounds)
    if not labels:
        raise InputError(NOTHING_READABLE)
    if earlier and start_from:  # The user's own model keeps the labels that nobody has come to yet.
        labels = sorted({*labels, *earlier.labels})
    if kind == "sections" and len(labels) < 2:
        raise InputError("Sections are learnt by telling them apart. Label some of a second kind first.")

    searching = _stage(progress, 0.05, 0.2, "Searching")
    if kind == "sections":
        proposals = _proposals_for([], root, sounds, earlier, searching) if uses_guesses else {}
        guessed = [guesses.guess_sections(sound, proposals.get(sound.name, []), labels) for sound in sounds]
        regions = retraining.section_regions(guessed)
    else:
        to_guess = guesses.labels_to_guess(labels, sounds)
        proposals = _proposals_for(to_guess, root, sounds, earlier, searching) if to_guess else {}
        guessed = [guesses.guess_events(sound, proposals.get(sound.name, []), to_guess) for sound in sounds]
        regions = retraining.event_regions(guessed)
    return retraining.retrain(config, labels, regions, earlier, _stage(progress, 0.2, 0.85, "Training"))


def _joined(found: Proposals, earlier: Proposals, labels: list[str]) -> Proposals:
    """What was found for `labels`, and the earlier proposals of all other labels."""
    return {
        name: segments + [segment for segment in earlier.get(name, []) if segment.label not in labels]
        for name, segments in found.items()
    }


def _proposals_for(
    labels: list[str],
    root: Path,
    recordings: list[Recording],
    earlier: Detector | None,
    progress: Callable[[float], None],
) -> Proposals:
    """Those in the table. Labels that it lacks are looked for now, or they would be taken to occur nowhere else."""
    proposals = proposing.read_table(root)
    proposed = {segment.label for segments in proposals.values() for segment in segments}
    if earlier and not proposed.intersection(earlier.labels):
        proposals = _joined(proposing.run_over(earlier, recordings, progress), proposals, earlier.labels)
    known = proposed.union(earlier.labels if earlier else [])
    if missing := [label for label in labels if label not in known]:
        found = proposing.run_over(_matcher(root, recordings, missing), recordings, progress)
        proposals = _joined(found, proposals, missing)
    return proposals


def _earlier_network(root: Path, kind: str, model: Path | None) -> TrainedModel | None:
    """The last round's if that stems from `model` or there is no `model`, and else `model`."""
    path = root / FOLDER / LATEST_MODEL
    latest = load(path) if path.is_file() else None
    if not isinstance(latest, TrainedModel) or latest.kind != kind:
        latest = None
    if model is None or (latest and latest.config.start_from == str(model.absolute())):
        return latest
    given = _open(model, kind)
    if isinstance(given, ExportedModel):
        warn(f"{model} is an export, which cannot be trained further. To start from its weights, give its model.ckpt.")
    return given if isinstance(given, TrainedModel) else latest


def _next_round(root: Path) -> int:
    numbers = [int(path.stem) for path in (root / FOLDER / ROUNDS).glob("*.ckpt") if path.stem.isdecimal()]
    return max(numbers, default=0) + 1


def _decode(
    recordings: list[Recording], sample_rate: int, uses_guesses: bool, progress: Callable[[float], None]
) -> list[Recording]:
    """Those that a person has worked on and, for the guesses, some hours of the others."""
    sounds, guessed_seconds = [], 0.0
    for number, recording in enumerate(recordings):
        progress(number / len(recordings))
        is_untouched = recording.checked == [] and not recording.segments and not recording.rejected
        if is_untouched and (not uses_guesses or guessed_seconds >= MOST_GUESSED_SECONDS):
            continue
        if sound := material.decoded(recording, sample_rate):
            sounds.append(sound)
            guessed_seconds += sound.seconds if is_untouched else 0
    return sounds
