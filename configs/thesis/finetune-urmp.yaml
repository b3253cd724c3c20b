# Table 13: fine-tuning on one URMP quintet. Give train.init_from=MODEL.
base: finetune
data: {split: {train: ["44_K515*"], validation: [], test_share: 1}}
optimizer: {lr: 1e-6, warmup: 0}
train: {steps: 5000, batch_size: 12, checkpoint_every: 500}
