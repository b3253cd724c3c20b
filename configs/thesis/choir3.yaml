# Table 7: three singers.
base: choir4
model: {sources: 3}
optimizer: {decay_steps: 1600}
train: {steps: 160000, validate_every: 800}
