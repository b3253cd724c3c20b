# FNN-2 of Uhlich et al.: four layers on the principal components of 17 frames.
base: blstm
model: {name: fnn, layers: 4, context: 8, components: 1024}
