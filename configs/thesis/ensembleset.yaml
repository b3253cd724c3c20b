# Tables 9 to 13: duets from EnsembleSet, each source through a random one of its 20 renders.
base: dptnet
data: {split: {test: ["*RM-C021*"]}}
train: {batch_size: 12}
