# The bundled quartet model.
base: duet
seed: 2
model: {sources: 4}
data: {min_activity: 0.05, augment: {gain_db: [-4, 4]}}
optimizer: {lr: 2e-3}
train: {init_from: duet, steps: 3400, validate_every: 1700}
