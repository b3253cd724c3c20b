# The bundled duet model, given train.init_from=RUN, a run of the `harmonic` config.
base: harmonic
seed: 1
optimizer: {lr: 3e-3}
train: {steps: 11000, validate_every: 2750}
execution: {precision: bfloat16}
