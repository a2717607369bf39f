# Searches training settings. Each trial is a whole run:
#   wandb sweep conf/sweep_training.yaml
#   RHYTHMSEG_CORPUS=my-corpus wandb agent SWEEP_ID
project: rhythmseg
method: bayes
run_cap: 20
metric: {name: val/f1, goal: maximize}
parameters:
  data.batch_size: {values: [16, 32]}
  optimizer.lr: {distribution: log_uniform_values, min: 0.0003, max: 0.005}
  trainer.max_steps: {value: 2000}
command: [rhythmseg, fit, --config, yolo, "data.root=${envvar:RHYTHMSEG_CORPUS}", wandb.mode=online, "${args}"]
