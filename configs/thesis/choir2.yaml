# Tables 7 and 13: two singers.
base: choir4
model: {sources: 2}
optimizer: {decay_steps: 2400}
train: {steps: 240000, validate_every: 1200}
