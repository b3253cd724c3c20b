# The thesis' Conv-TasNet, for four sources. 5.8 M parameters.
model: {name: convtasnet, sources: 4, filters: 512, kernel: 20, stride: 10, blocks: 9, repeats: 3}
data: {sample_rate: 44100, segment: 131072}
optimizer: {lr: 5e-4, schedule: plateau}
train: {steps: 500000, batch_size: 8, validate_every: 8000}
