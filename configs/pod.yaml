# The thesis' DPTNet on 64 devices, from a packed data set in a bucket. The rate is not tuned for this batch.
base: dptnet
data: {workers: 16}
optimizer: {lr: 1e-3, warmup: 2000}
train: {steps: 100000, batch_size: 256, validate_every: 1000, checkpoint_every: 200}
