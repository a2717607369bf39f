"""Search a model's thresholds on validation, or store given ones (thresholds.confidence=0.4)."""

from argparse import ArgumentParser, Namespace

from rhythmseg.commands import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("--dry-run", action="store_true", help="score the thresholds, but leave the model as it is")
    shared.add_device(parser)
    shared.add_json(parser)
    shared.add_settings(parser, "data.root=FOLDER thresholds.confidence=0.4 thresholds.nms_iou.LABEL=0.3")


def run(args: Namespace) -> None:
    from rhythmseg.config import parse_overrides
    from rhythmseg.evaluation import retune
    from rhythmseg.evaluation.held_out import with_overrides

    model = shared.open_model(args, args.device)
    shared.name_device(model)
    overrides = parse_overrides(args.overrides)
    wandb = with_overrides(model, {"wandb": overrides.get("wandb", {})}).wandb
    scores = retune.tune(model, overrides)
    if not args.dry_run:
        from rhythmseg.loading import store_tuning

        store_tuning(model, args.model)
    if wandb.mode != "disabled":
        from rhythmseg.training.sweep import log_trial

        log_trial(wandb, scores)
    shared.show_scores(scores, ["val"], args.json)
