# HRNet as a clip classifier, from the Pansori paper. It segments by sliding.
task: clip
network: {name: hrnet, pool: global}
frontend: {kind: mel, sample_rate: 16000, n_fft: 1024, hop: 500, bins: 64}
window: {seconds: 30, stride: 10}
data: {batch_size: 8}
optimizer: {lr: 1.0e-3}
demo:  # Applies only to the demo audio.
  trainer: {max_steps: 150}
