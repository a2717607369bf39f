# The leitmotif paper's baseline: each motif on or off in each frame.
task: activity
network: {name: framewise}
frontend: {kind: cqt, sample_rate: 22050, hop: 512, fmin: 32.7, bins: 84}
window: {seconds: 15, stride: 12}
data: {batch_size: 32, pitch_shift: 3}
optimizer: {lr: 2.0e-3, weight_decay: 0.01}
demo:  # Applies only to the demo audio.
  trainer: {max_steps: 200}
  data: {batch_size: 4}
