name: glocal8
task: clip
network:
  name: glocal
  filters: 1
frontend:
  kind: mel
  sample_rate: 16000
  hop: 500
  bins: 64
  n_fft: 1024
  fmin: 0.0
window:
  seconds: 30.0
  stride: 10.0
data:
  root: null
  split: null
  fold: null
  labels: null
  tier: null
  batch_size: 8
  balanced: false
  pitch_shift: 0
  workers: null
optimizer:
  lr: 0.001
  weight_decay: 0.0
patience: 20
trainer:
  max_epochs: 120
  max_steps: 100
wandb:
  mode: disabled
  project: rhythmseg
  entity: null
  log_model: false
seed: 0
run_dir: run-1
