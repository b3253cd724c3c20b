# Tables 4 and 8: Conv-TasNet on four singers, in 5 s segments.
base: choir4
model: {name: convtasnet, repeats: 6}
data: {segment: 110250}
optimizer: {lr: 5e-4, schedule: plateau, warmup: 0, decay: 0.5}
