# Sections from a pretrained encoder, which is downloaded once. It suits sections that differ by voice or instrument.
task: boundary
encoder:
  name: openai/whisper-base  # A name on the Hugging Face hub, or a folder.
  fine_tune: false
network: {name: section_head}
frontend: {sample_rate: 16000, hop: 2560, bins: 64, n_fft: 2048}  # The spectrum is only for figures.
window: {seconds: 29.92, stride: 25.6}  # Whisper hears 30 s at once.
data: {batch_size: 8, balanced: true}
optimizer: {lr: 2.0e-3, weight_decay: 0.05}
reject_foreign: true
trainer: {max_epochs: 6, check_val_every_n_epoch: 2}
