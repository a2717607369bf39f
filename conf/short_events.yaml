# The network of `events` on a fast Mel front-end, for events of 20 ms to 1 s, such as a bird's syllables.
task: centre
network: {name: events}
frontend: {kind: mel, sample_rate: 24000, n_fft: 256, hop: 96, fmin: 300, bins: 64, level_seconds: 1}
window: {seconds: 20, stride: 18, training: 1}
data: {batch_size: 8, balanced: true}
augment: {tempo: 1.15, eq: 3, reverb: 0.3, noise: 0.5, mix: 0.3}
optimizer: {name: muon, lr: 5.0e-3, weight_decay: 0.05}
reject_foreign: true
trainer: {check_val_every_n_epoch: 10}
demo:  # Applies only to the demo audio.
  data: {demo: syllables}
  trainer: {max_steps: 400}
