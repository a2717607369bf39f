# Our detector for motifs of 0.3 to 30 s, in any key.
task: centre
network: {name: events}
frontend: {kind: cqt, sample_rate: 11025, hop: 512, fmin: 41.2, bins: 84, level_seconds: 4}
window: {seconds: 180, stride: 150, training: 12}  # Training windows grow to hold the longest class.
data: {batch_size: 8, balanced: true, pitch_shift: 6}
augment: {tempo: 1.3, eq: 4.5, reverb: 0.5, noise: 0.5, mix: 0.5}
optimizer: {name: muon, lr: 5.0e-3, weight_decay: 0.05}
reject_foreign: true
trainer: {check_val_every_n_epoch: 10}
demo:  # Applies only to the demo audio.
  data: {demo: short-and-long, batch_size: 4}
  trainer: {max_steps: 500}
