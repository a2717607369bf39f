# DeepLabV3+, the Pansori paper's best segmenter: a class for each pixel of a log-Mel spectrogram.
task: mask
network:
  name: deeplab
  encoder: resnet18  # The original is tu-xception65.
frontend: {kind: mel, sample_rate: 16000, n_fft: 1024, hop: 500, bins: 32}
window: {seconds: 60, stride: 50}
data:
  root: null  # A folder of recordings and labels. Without one, synthetic demo audio.
  batch_size: 8
optimizer: {lr: 1.0e-3}
patience: 20  # Epochs without a better validation score.
trainer: {}  # max_epochs, max_steps or max_time set a budget. Without one, 120 epochs.
demo:  # Applies only to the demo audio.
  trainer: {max_steps: 300}
