# BLSTM-3 of Uhlich et al., with their four augmentations, for DSD100, MUSDB18 or MoisesDB.
model: {name: blstm, sources: 4, layers: 3, hidden: 250}
data:
  stems: [vocals, drums, bass, other]
  segment: 256000 # 500 frames
  augment: {gain: 0, pitch: 0, amplitude: [0.25, 1.25], swap_channels: 0.5, random_mix: 1}
loss: {name: magnitude_mse}
optimizer: {lr: 1e-3, weight_decay: 0}
train: {steps: 100000, batch_size: 8, validate_every: 1000}
