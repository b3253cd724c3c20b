# The thesis' complex U-Net, with the STFT of Asteroid's recipe. 7.7 M parameters.
model: {name: dcunet, sources: 2, architecture: Large-DCUNet-20, fft: 1024, kernel: 1024, stride: 256}
data: {sample_rate: 44100, segment: 131072}
optimizer: {lr: 5e-4, schedule: plateau}
train: {steps: 500000, batch_size: 8, validate_every: 8000}
