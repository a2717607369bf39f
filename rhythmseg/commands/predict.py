"""Mark up audio or video files, or folders of them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from rhythmseg.commands import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("audio", type=Path, nargs="+", help="files or folders")
    shared.add_outputs(parser)
    shared.add_threshold(parser)
    parser.add_argument("--whole", action="store_true", help="for sections and clips: give one label for each file")
    shared.add_device(parser)
    parser.add_argument("--float32", action="store_true", help="do without the faster, rougher bfloat16")


def run(args: Namespace) -> None:
    from rhythmseg.detector import outputs, sharing
    from rhythmseg.detector.exported import ExportedModel

    destination = outputs.Destination(args.output, args.format, args.overwrite, args.part)
    model = shared.open_model(args, args.device)
    model.thresholds_for(args.threshold)  # A bad one is refused once, and not for each file.
    if args.whole:
        model.check_can_classify()
    if args.float32 and not isinstance(model, ExportedModel):  # That knows no other precision.
        from rhythmseg.model.hardware import use_full_float32

        use_full_float32()
        model.float32 = True
    shared.name_device(model)

    def segments(audio: Any) -> list:
        if not args.whole:
            return model.predict(audio, threshold=args.threshold)
        whole = model.classify(audio)
        return [whole] if whole and (whole.confidence or 0) >= (args.threshold or 0) else []

    recipe = sharing.recipe(model, args.threshold, args.whole)
    outputs.predict_files(segments, args.audio, destination, model.examples_in, recipe, model.batch_seconds)
