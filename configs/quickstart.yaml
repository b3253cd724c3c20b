# A tiny DPTNet on the built-in duets: what `jaxsep demo` trains.
model: {name: dptnet, filters: 64, kernel: 128, stride: 64, repeats: 1, chunk: 16, hop: 16, hidden: 32, encoder_activation: linear}
data:
  path: builtin:duets
  sample_rate: 8000
  segment: 8000
optimizer: {name: muon, lr: 1e-2, schedule: exponential, warmup: 30, decay: 0.5, decay_steps: 200}
train: {steps: 600, batch_size: 8, validate_every: 200, checkpoint_every: 200, log_every: 25}
execution: {remat: false}
