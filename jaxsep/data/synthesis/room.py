"""Simulated microphones in a simulated room."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import signal

MICROPHONES = {"Close": (8.0, 25.0), "Tree": (-2.0, 9.0), "Amb": (-9.0, -1.0)}
"""The range of direct over reverberant energy, in dB, under the names of EnsembleSet's renders."""


@dataclass(frozen=True)
class Room:
    reverberation: float
    """Seconds to decay by 60 dB."""
    damping: float
    """How much faster than that high frequencies decay."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        return cls(np.exp(rng.uniform(np.log(0.15), np.log(1.6))), rng.uniform(1, 3))

    def record(
        self, rng: np.random.Generator, dry: Float[np.ndarray, " time"], microphone: str, rate: int
    ) -> Float[np.ndarray, " time"]:
        """The part as one microphone hears it, with its own colour and a faint hiss and rumble."""
        time = np.arange(int(self.reverberation * rate)) / rate
        noise = rng.standard_normal(len(time)) * (rng.random(len(time)) < 0.01 + (time / 0.06) ** 2) * (time > 0.002)
        low = signal.lfilter(*signal.butter(1, min(2000, rate / 4), fs=rate), noise)
        decay = 10 ** (-3 * time / self.reverberation)
        response = 2 * low * decay + (noise - low) * decay**self.damping
        response *= 10 ** (-rng.uniform(*MICROPHONES[microphone]) / 20) / np.sqrt(np.sum(response**2) + 1e-12)
        response[0] += 1
        octaves = np.log2(np.fft.rfftfreq(512, 1 / rate) + 20)
        colour = np.fft.irfft(10 ** (np.interp(octaves, np.arange(5, 16), rng.normal(0, 2.5, 11)) / 20))
        response = signal.fftconvolve(response, np.roll(colour, 256) * np.hanning(512)).astype(np.float32)
        wet = signal.oaconvolve(dry, response)[256 : 256 + len(dry)]
        wet *= dry.std() / (wet.std() + 1e-12)
        hiss = rng.standard_normal(len(wet), np.float32)
        rumble = signal.sosfilt(signal.butter(2, rng.uniform(30, 150), fs=rate, output="sos"), hiss)
        hiss_gain, rumble_gain = dry.std() * 10 ** (rng.uniform([-70, -60], [-45, -28]) / 20)
        return wet + hiss_gain * hiss + rumble_gain * rumble / rumble.std()
