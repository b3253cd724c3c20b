# Tables 4 to 8: four singers, from the Bach Chorales and Barbershop Quartets in the plain layout.
base: dptnet
model: {sources: 4}
data:
  sample_rate: 22050
  segment: 65536
  split: {test: [BC032*, BC049*, BC057*, BQ041*]}
optimizer: {lr: 4e-4, schedule: exponential, warmup: 4000, decay: 0.98, decay_steps: 400} # about two epochs
train: {steps: 40000, validate_every: 200, patience: 30}
