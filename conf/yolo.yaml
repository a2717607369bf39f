# The leitmotif paper's detector: a one-dimensional YOLO on a constant-Q transform.
task: interval
network: {name: yolo}
frontend: {kind: cqt, sample_rate: 22050, hop: 512, fmin: 32.7, bins: 84}
window: {seconds: 15, stride: 10}
data: {batch_size: 32, pitch_shift: 3}
optimizer: {lr: 2.0e-3, weight_decay: 0.01}
demo:  # Applies only to the demo audio.
  trainer: {max_steps: 400}
