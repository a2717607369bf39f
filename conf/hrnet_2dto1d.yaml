# The Pansori paper's 2Dto1D HRNet. network.pool is max or average, over frequency.
task: mask
network: {name: hrnet, pool: max}
frontend: {kind: mel, sample_rate: 16000, n_fft: 1024, hop: 500, bins: 32}
window: {seconds: 60, stride: 50}
data: {batch_size: 8}
optimizer: {lr: 1.0e-3}
demo:  # Applies only to the demo audio.
  trainer: {max_steps: 150}
