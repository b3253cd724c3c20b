# FNN-1 of Uhlich et al.: three layers on 7 frames that do not overlap.
base: fnn
model: {layers: 3, context: 3, context_step: 2, components: null}
