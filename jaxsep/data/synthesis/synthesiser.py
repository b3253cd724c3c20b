"""The built-in sound: harmonics and noise, shaped by an instrument's body or a singer's vowels."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsep.data.synthesis.instruments import Instrument
from jaxsep.data.synthesis.performer import CONTROL_RATE, Tone

Harmonics = Float[np.ndarray, "frame harmonic"]

_VOWELS = np.array([[700, 1150, 2600], [480, 1850, 2550], [300, 2150, 2900], [450, 800, 2650], [330, 750, 2450]])
"""The first three formants of a, e, i, o and u in a man's voice, in Hz."""
_OCTAVES = np.linspace(4, 16, 600)
_TABLES_PER_SECOND = 100


class Synthesiser:
    """One instrument, with a timbre drawn at random around its family's."""

    def __init__(self, rng: np.random.Generator, instrument: Instrument, rate: int) -> None:
        self.instrument, self.rate = instrument, rate
        bowed = instrument.family == "strings"
        centre = np.log2(_hertz(instrument.middle))
        corner = centre + rng.uniform(*{"brass": (0.5, 2.3), "woodwind": (-0.3, 2.3)}.get(instrument.family, (1.5, 3)))
        body = -rng.uniform(6, 20) * np.logaddexp2(0, 3 * (_OCTAVES - corner)) / 3
        body -= rng.uniform(3, 14) * np.logaddexp2(0, 3 * (centre - rng.uniform(0, 1.2) - _OCTAVES)) / 3
        self.ripple = sum(
            np.interp(_OCTAVES, np.linspace(4, 16, knots), rng.normal(0, depth, knots))
            for knots, depth in ((20, 3), (130, rng.uniform(3, 7) if bowed else rng.uniform(0.5, 2.5)))
        )
        self.body = body + self.ripple
        self.slope = (
            rng.uniform(1, 7)
            if instrument.family == "voice"
            else rng.uniform(0, 2 if instrument.family == "brass" else 6)
        )
        self.tract = rng.uniform(0.93, 1.07) * np.interp(instrument.middle, [52, 58, 64, 70], [0.97, 1.03, 1.13, 1.2])
        self.noise = 10 ** (rng.uniform(-48, -24 if bowed or instrument.name == "Flute" else -30) / 20)
        self.brightness = rng.uniform(15, 40)
        self.flutter = rng.uniform(0.03, 0.25 if bowed else 0.12)

    def play(self, rng: np.random.Generator, tone: Tone) -> Float[np.ndarray, " time"]:
        every = CONTROL_RATE // _TABLES_PER_SECOND
        pitch, level = (np.pad(curve, (0, every), "edge")[::every] for curve in (tone.pitch, tone.level))
        numbers = np.arange(1, min(160, int(self.rate / 2 / _hertz(pitch.min()))) + 2)
        hertz = _hertz(pitch)[:, None] * numbers
        singer = self.instrument.family == "voice"
        decibels = self._vowels(rng, tone, hertz) if singer else np.interp(np.log2(hertz), _OCTAVES, self.body)
        softness = -np.log2(level / level.max() + 0.02) + 3 * (1 - tone.notes[0].velocity)  # softer is duller
        decibels -= (self.slope + 6 * singer + 0.9 * softness[:, None]) * np.log2(numbers) + rng.normal(
            0, 1.5, len(numbers)
        )
        decibels -= self.instrument.hollow * (numbers % 2 == 0) * rng.uniform(20, 60) / numbers
        amplitudes = 10 ** (decibels / 20) * (hertz < 0.49 * self.rate)
        amplitudes /= np.linalg.norm(amplitudes, axis=1, keepdims=True) + 1e-12
        flutter = _smooth_noise(rng, len(pitch), len(numbers)) + 1j * _smooth_noise(rng, len(pitch), len(numbers))
        flutter *= self.flutter * np.minimum(0.5 + numbers / 8, 3)
        spectra = amplitudes * np.exp(flutter + 2j * np.pi * rng.random(len(numbers)))
        wave = _read_tables(spectra, np.cumsum(tone.at_samples(_hertz(tone.pitch), self.rate)) / self.rate, self.rate)
        return wave * tone.at_samples(tone.level, self.rate) + self._noise(rng, tone, hertz, amplitudes)

    def _vowels(self, rng: np.random.Generator, tone: Tone, hertz: Harmonics) -> Harmonics:
        """The vocal tract's gain in dB, with a vowel for each note."""
        onsets = np.array([note.start - tone.notes[0].start for note in tone.notes]) * _TABLES_PER_SECOND
        vowels = np.column_stack([rng.choice(_VOWELS, len(onsets)), np.full((len(onsets), 2), [3300, 4200])])
        vowels = self.tract * vowels * rng.normal(1, 0.06, vowels.shape)
        knots = np.sort(np.concatenate([onsets + 4, onsets[1:] - 4]))
        gain = 0.6 * np.interp(np.log2(hertz), _OCTAVES, self.ripple)
        for number, width in enumerate((90, 110, 150, 200, 300)):
            formant = np.interp(np.arange(len(hertz)), knots, vowels[:, number].repeat(2)[:-1])[:, None]
            formant = np.maximum(formant, 1.1 * hertz[:, :1])  # singers keep the first formant above the pitch
            gain -= 10 * np.log10((1 - (hertz / formant) ** 2) ** 2 + (hertz * width / formant**2) ** 2)
        return gain + self.brightness * np.minimum(hertz / (4500 * self.tract), 1.4) ** 2  # the formants above

    def _noise(self, rng: np.random.Generator, tone: Tone, hertz: Harmonics, amplitudes: Harmonics) -> np.ndarray:
        """Breath or bow noise in the tone's colour, stronger at each onset, where a singer has a consonant."""
        time = np.arange(len(tone.level)) / CONTROL_RATE
        onsets = np.array([note.start - tone.notes[0].start + 0.02 for note in tone.notes])
        bursts = rng.exponential(1, len(onsets)) ** 2 @ np.exp(-(((time - onsets[:, None]) / 0.03) ** 2))
        envelope = tone.at_samples(np.sqrt(tone.level * tone.level.max()) * (1 + 1.5 * bursts), self.rate)
        size = 1 << len(envelope).bit_length()
        colour = np.interp(
            np.fft.rfftfreq(size, 1 / self.rate), hertz.mean(0), amplitudes.mean(0) ** rng.uniform(0.2, 0.7)
        )
        noise = np.fft.irfft(colour * rng.standard_normal(2 * len(colour)).view(complex))[: len(envelope)]
        return self.noise * envelope * noise / noise.std()


def _hertz(pitch: Any) -> Any:
    return 440 * 2 ** ((pitch - 69) / 12)


def _smooth_noise(rng: np.random.Generator, frames: int, harmonics: int, period: int = 5) -> Harmonics:
    knots = rng.standard_normal((frames // period + 2, harmonics))
    index, share = np.divmod(np.arange(frames), period)
    return knots[index] + (knots[index + 1] - knots[index]) * (share / period)[:, None]


def _read_tables(spectra: np.ndarray, cycles: Float[np.ndarray, " time"], rate: int) -> Float[np.ndarray, " time"]:
    """Additive synthesis at the cost of a look-up: one period a frame, interpolated in phase and in time."""
    size = 16 << spectra.shape[1].bit_length()
    tables = np.fft.irfft(np.pad(spectra, ((0, 1), (1, 0))).astype(np.complex64), size).ravel() * (size / 2)
    across, frame = np.modf(np.arange(len(cycles)) * (_TABLES_PER_SECOND / rate))
    along, phase = np.modf(cycles % 1 * size)
    row, left = frame.astype(int) * size, phase.astype(int)
    now, later = (
        tables[row + ahead + left] * (1 - along) + tables[row + ahead + (left + 1) % size] * along
        for ahead in (0, size)
    )
    return now + (later - now) * across
