# SepFormer at its published size, which the thesis names but did not run. 25.7 M parameters.
model: {name: sepformer, sources: 2, filters: 256, kernel: 16, stride: 8, chunk: 250, repeats: 2, layers: 8, heads: 8}
data: {sample_rate: 44100, segment: 131072}
optimizer: {lr: 1.5e-4, schedule: plateau, warmup: 4000}
train: {steps: 500000, batch_size: 8, validate_every: 8000}
