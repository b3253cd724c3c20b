# The bundled quartet model, which starts from the duet.
base: duet
model: {sources: 4}
data: {min_activity: 0.05, augment: {gain_db: [-4, 4]}}
optimizer: {lr: 3e-3, warmup: 50}
train: {init_from: duet, steps: 2000}
