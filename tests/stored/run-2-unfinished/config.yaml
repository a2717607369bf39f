name: events
task: centre
network:
  name: events
  width: 8
  filters: 8
frontend:
  kind: cqt
  sample_rate: 11025
  hop: 512
  bins: 84
  n_fft: 1024
  fmin: 41.2
  level_seconds: 4.0
window:
  seconds: 180.0
  stride: 150.0
  training: 2.0
data:
  root: /data/corpus
  demo: null
  split: null
  fold: null
  labels: null
  tier: null
  batch_size: 2
  balanced: true
  pitch_shift: 6
  workers: null
augment:
  tempo: 1.3
  eq: 4.5
  reverb: 0.5
  noise: 0.5
  mix: 0.5
  splice: 0.0
optimizer:
  name: muon
  lr: 0.005
  weight_decay: 0.05
patience: 20
trainer:
  check_val_every_n_epoch: 10
  max_steps: 120
  val_check_interval: 60
wandb:
  mode: disabled
  project: rhythmseg
  entity: null
  log_model: false
seed: 0
run_dir: run-2-unfinished
start_from: null
