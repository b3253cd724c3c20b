# The thesis' DPRNN, for four sources. 3.7 M parameters.
model: {name: dprnn, sources: 4, filters: 64, kernel: 2, stride: 1, chunk: 250, repeats: 6, bottleneck: 128, hidden: 128}
data: {sample_rate: 44100, segment: 131072}
optimizer: {lr: 5e-4, schedule: plateau}
train: {steps: 500000, batch_size: 8, validate_every: 8000}
