# Kong et al.: voice and accompaniment from clip-level tags, for MIR-1K or a folder with tags.csv.
model: {name: tagger, sources: 2, pooling: rank}
data:
  stems: [vocals, accompaniment]
  sample_rate: 16000
  segment: 64000
  split: {test_share: 0.2}
  augment: {pitch: 0, gain_db: [-6, 6], absent: 0.67} # a third each: voice, accompaniment, both
loss: {name: tags}
optimizer: {lr: 2e-3}
train: {steps: 5000, batch_size: 8, validate_every: 500}
