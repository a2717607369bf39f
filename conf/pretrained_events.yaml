# Events of 0.5 to 10 s from a pretrained encoder, which is downloaded once.
task: centre
encoder:
  name: openai/whisper-base  # A name on the Hugging Face hub, or a folder.
  fine_tune: false
network: {name: event_head}
frontend: {sample_rate: 16000, hop: 1280, bins: 64, n_fft: 2048}  # The spectrum is only for figures.
window: {seconds: 30, stride: 20, training: 15}  # Whisper hears 30 s at once.
data: {batch_size: 8, balanced: true}
optimizer: {lr: 2.0e-3, weight_decay: 0.05}
reject_foreign: true
trainer: {max_epochs: 12, check_val_every_n_epoch: 4}
demo:  # Applies only to the demo audio.
  data: {demo: motifs}
