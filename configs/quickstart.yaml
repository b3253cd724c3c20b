# A tiny DPTNet on the built-in ensemble: what `jaxsep demo` trains, in about two minutes on two cores.
model: {name: dptnet, filters: 64, kernel: 128, stride: 64, repeats: 1, chunk: 16, hop: 16, hidden: 48, heads: 4, mask: linear, encoder_activation: linear}
data:
  path: builtin:quartets
  sample_rate: 8000
  segment: 8000
optimizer: {lr: 3e-3, schedule: exponential, warmup: 30, decay: 0.5, decay_steps: 500}
train: {steps: 1500, batch_size: 8, validate_every: 500, checkpoint_every: 250, log_every: 25}
execution: {remat: false}
