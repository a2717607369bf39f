"""`report`: one recording to look at and listen to."""

from pathlib import Path

from rhythmseg.audio.fingerprint import Fingerprinter
from rhythmseg.audio.stream import AudioFile, resampled
from rhythmseg.corpus import drafts, labels_for
from rhythmseg.detector import Detector
from rhythmseg.evaluation.comparison import labels_to_score
from rhythmseg.evaluation.seen import splits_that_held
from rhythmseg.files import composed
from rhythmseg.progress import collecting_warnings, log, progress, warn
from rhythmseg.report import findings, sound, spectrogram
from rhythmseg.report.page import write_page
from rhythmseg.timeline.intervals import Intervals


def report(
    model: Detector,
    audio: Path,
    output: Path,
    reference: str | None,
    tier: str | None,
    threshold: float | None,
    sound_choice: str,
    encoding: str | None = None,
) -> None:
    """`reference` is a file, none, or unset to look beside the audio. `sound_choice` is embed, link or auto."""
    file = AudioFile(audio)
    truth = None
    if reference != "none":
        labels_file = Path(reference) if reference else None
        tier = tier or model.config.data.tier
        encoding = encoding or model.config.data.encoding
        truth = labels_for(audio, labels_file, tier, model.history.grouping, model.kind, encoding)
    with collecting_warnings() as warnings:
        segments = model.predict(file, threshold=threshold)
    if truth and (truth.is_draft or drafts.is_copy_of(truth.segments, segments)):
        warn(f"{truth.labels_file} is still exactly a model's output, so it is no reference.")
        truth = None
    labels = labels_to_score(model.labels, [truth] if truth else [])
    found = Intervals.of(segments, labels)
    if truth is None:
        data = findings.alone(found, labels)
    elif model.kind == "sections":
        data = findings.beside_sections(found, truth, labels, file.duration)
    else:
        data = findings.beside_events(found, truth, labels, file.duration)
    linked = sound.file_to_link(file, output, sound_choice)

    # One more decoding serves all that the page shows and plays.
    page_sound = sound.PageSound(file, linked)
    fingerprinter = Fingerprinter(file.sample_rate)
    decoded = progress(file.blocks(file.sample_rate), "Making the page", unit="block")
    blocks = page_sound.passing(fingerprinter.passing(decoded))
    scales = spectrogram.scales(model, resampled(blocks, file.sample_rate, model.grid.sample_rate), file.duration)
    met = sorted(splits_that_held(model.history, file, fingerprinter.result()) - {"test"})
    write_page(
        "recording.html",
        output,
        title=composed(audio.name),
        model=model.config.name,
        kind=model.kind,
        reference=truth and truth.labels_file and composed(truth.labels_file.name),
        met=met,
        warnings=[warning.removeprefix(f"{audio}: ") for warning in warnings],
        is_demo=model.config.data.root is None,
        data=data | {"labels": labels, "duration": file.duration, "scales": scales},
        sound=page_sound.for_page(output),
    )
    note = f" It plays the sound from {linked}, so send that along." if linked else ""
    log.info(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).{note}")
