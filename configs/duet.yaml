# The bundled duet model, given train.init_from=RUN, a run of the `harmonic` config.
base: harmonic
seed: 1
optimizer: {lr: 3e-3}
train: {steps: 8000, validate_every: 4000}
execution: {precision: bfloat16}
