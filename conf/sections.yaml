# Our section model: it finds where the music changes, and labels each stretch as a whole.
task: boundary
network: {name: sections}
frontend: {kind: mel, sample_rate: 16000, n_fft: 512, hop: 320, bins: 32, level_seconds: 20}
window: {seconds: 245.76, stride: 225.28, training: 30.72}
data: {batch_size: 16, balanced: true}
augment: {tempo: 1.12, eq: 6, reverb: 0.4, noise: 0.2, mix: 0.6, splice: 0.7}
optimizer: {name: muon, lr: 3.0e-3, weight_decay: 0.3}
trainer: {check_val_every_n_epoch: 4}
demo:  # Applies only to the demo audio.
  trainer: {max_steps: 600}
