# Table 12: the same without microphone augmentation.
base: ensembleset
data: {renders: [Close]}
