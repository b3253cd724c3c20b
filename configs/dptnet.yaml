# The thesis' DPTNet: duets at 44.1 kHz in 2.97 s segments. 11.4 M parameters.
model: {name: dptnet, sources: 2, filters: 64, kernel: 32, stride: 4, chunk: 256, repeats: 8, heads: 4, hidden: 256}
data: {sample_rate: 44100, segment: 131072}
optimizer: {lr: 5e-4, schedule: plateau}
train: {steps: 500000, batch_size: 8, validate_every: 8000}
