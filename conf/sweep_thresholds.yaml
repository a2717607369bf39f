# Searches a trained detector's thresholds on cached validation evidence:
#   wandb sweep conf/sweep_thresholds.yaml
#   RHYTHMSEG_MODEL=lightning_logs/yolo/version_0/model.ckpt wandb agent SWEEP_ID
project: rhythmseg
method: grid
metric: {name: val/f1, goal: maximize}
parameters:
  thresholds.confidence: {values: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
  thresholds.nms_iou: {values: [0.1, 0.3, 0.5, 0.7]}
command: [rhythmseg, tune, "${envvar:RHYTHMSEG_MODEL}", --dry-run, wandb.mode=online, "${args}"]
