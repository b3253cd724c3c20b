# The harmonic separator from scratch: where the bundled models start. docs/models.md says how to make its data.
model: {name: harmonic, sources: 2}
data:
  path: data/synthetic
  sample_rate: 16000
  segment: 47616
  split: {validation_share: 0.02, test_share: 0}
  min_activity: 0.15
  augment: {gain: 1, gain_db: [-5, 5], pitch: 0.8, absent: 0.05}
  also:
    - {path: data/solos, solos: true, instruments: [voice*], weight: 0.04}
    - {path: data/solos, solos: true, weight: 0.06}
loss: {name: thresholded_snr}
optimizer: {name: muon, lr: 6e-3, schedule: cosine, warmup: 100, weight_decay: 0.02, beta2: 0.99}
train: {steps: 6000, batch_size: 4, accumulate: 2, validate_every: 1000, checkpoint_every: 250, patience: null}
execution: {remat: false}
