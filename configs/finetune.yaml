# Fine-tune any model: give train.init_from=MODEL and data.path=FOLDER.
# The architecture, sample rate and segment length are those of MODEL.
train: {init_from: duet, steps: 500, batch_size: 4, validate_every: 100, checkpoint_every: 100}
optimizer: {lr: 5e-4, schedule: constant, warmup: 20}
