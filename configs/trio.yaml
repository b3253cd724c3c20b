# The bundled trio model.
base: quartet
seed: 3
model: {sources: 3}
optimizer: {lr: 1e-3}
train: {init_from: quartet, steps: 1000}
