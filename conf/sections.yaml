# Our section model: it listens for rhythm, melody and voice, finds the changes, and labels each stretch as a whole.
task: boundary
network: {name: listeners}
frontend: {kind: pitch, sample_rate: 16000, n_fft: 1024, hop: 640, fmin: 62, bins: 84, level_seconds: 20}
window: {seconds: 245.76, stride: 225.28, training: 20.48}
data: {batch_size: 8, balanced: true, pitch_shift: 4}
augment: {tempo: 1.12, eq: 6, reverb: 0.4, noise: 0.2, splice: 0.5}
optimizer: {name: muon, lr: 6.0e-3, weight_decay: 0.1}
reject_foreign: true
trainer: {check_val_every_n_epoch: 3}
demo:  # Applies only to the demo audio.
  trainer: {max_steps: 600}
