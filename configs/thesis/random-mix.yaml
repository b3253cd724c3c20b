# Figure 12: a share of the mixtures takes its singers from different pieces. Vary it from 0 to 1.
base: choir4-convtasnet
data: {augment: {random_mix: 0.5}}
