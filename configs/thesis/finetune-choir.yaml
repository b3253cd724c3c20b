# Table 13: fine-tuning on half of the choir data. Give train.init_from=MODEL, trained at 22.05 kHz.
base: finetune
data: {split: {test_share: 0.5, validation_share: 0.05}}
optimizer: {lr: 1e-6, warmup: 0, schedule: plateau}
train: {steps: 50000, batch_size: 12, validate_every: 500, checkpoint_every: 500, patience: 5}
