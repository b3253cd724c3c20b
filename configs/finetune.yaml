# Fine-tune any model: give train.init_from=MODEL and data.path=FOLDER.
# The architecture, sample rate and segment length are those of MODEL.
# This is gentle enough for a few pieces. With hours of audio, raise train.steps and optimizer.lr.
train: {init_from: duet, steps: 150, batch_size: 4, validate_every: 50, checkpoint_every: 50}
optimizer: {lr: 1e-4, schedule: constant, warmup: 20}
