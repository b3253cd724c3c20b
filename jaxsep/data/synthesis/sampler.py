"""Sound from recorded notes, bent to follow a performance."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import soxr
from jaxtyping import Float

from jaxsep.data import audio
from jaxsep.data.synthesis.performer import Tone
from jaxsep.errors import UserError

_NOTE_NAME = re.compile(r"(?<![A-Za-z])(?P<letter>[A-G])(?P<accidental>[#sb]?)(?P<octave>\d)(?!\d)")
_OVERSAMPLING = 2


@dataclass(frozen=True)
class Bank:
    """One instrument's notes: each file with its MIDI pitch."""

    name: str
    notes: tuple[tuple[Path, int], ...]

    @classmethod
    def of(cls, folder: Path) -> Self:
        """The files in a folder that are named after their notes, such as A4.wav, Cs3.flac or violin_Bb5.mp3."""
        notes = []
        for file in sorted(folder.iterdir()):
            if file.suffix.lower() in audio.SUFFIXES and file.name[0] != "." and (name := _NOTE_NAME.search(file.stem)):
                step = "C D EF G A B".index(name["letter"]) + {"": 0, "b": -1}.get(name["accidental"], 1)
                notes.append((file, step + 12 * (int(name["octave"]) + 1)))
        return cls(folder.name, tuple(notes))

    def covers(self, pitches: Iterable[int]) -> bool:
        return all(any(abs(pitch - own) <= 5 for _, own in self.notes) for pitch in set(pitches))


def find_banks(root: Path) -> list[Bank]:
    """Every folder of notes at or under `root`."""
    folders = [root, *sorted(path for path in root.rglob("*") if path.is_dir())] if root.is_dir() else []
    if not (banks := [bank for folder in folders if (bank := Bank.of(folder)).notes]):
        raise UserError(f"{root} holds no audio files named after notes, such as violin/A4.wav")
    return banks


@dataclass(frozen=True)
class _Sample:
    wave: Float[np.ndarray, " time"]
    pitch: float
    loop: tuple[int, int]
    """A stretch of the sustain that is played back and forth. Its ends are crests, so the turns are smooth."""


@lru_cache(maxsize=4096)
def _load(file: Path, named: int, rate: int) -> _Sample | None:
    """The note from its onset, with its sustain at unit level. None if it is silent."""
    samples, own_rate = audio.read(file)
    wave = soxr.resample(soxr.resample(samples[: 6 * own_rate].mean(1), own_rate, rate), 1, _OVERSAMPLING)
    hop = rate * _OVERSAMPLING // 25
    levels = wave[: len(wave) // hop * hop].reshape(-1, hop).std(1)
    if len(levels) < 4 or levels.max() < 1e-4:
        return None
    loud = np.flatnonzero(levels > 0.3 * levels.max())
    onset = int(np.argmax(np.abs(wave) > 0.05 * levels.max()))
    marks = [round(hop * np.interp(share, [0, 1], [loud[0], loud[-1] + 1])) for share in (0.3, 0.8)]
    first, last = (mark + int(wave[mark : mark + hop].argmax()) for mark in marks)
    sustain = wave[first : max(last, first + hop)]
    pitch = _sounding_pitch(sustain, named, rate * _OVERSAMPLING)
    return _Sample(wave[onset:] * (0.7 / sustain.std()), pitch, (first - onset, max(last, first + 1) - onset))


def _sounding_pitch(sustain: np.ndarray, named: int, rate: int) -> float:
    """The pitch within a semitone of the name, or an octave above, since sample sets hold misnamed notes."""
    r = np.fft.irfft(np.abs(np.fft.rfft(sustain, 2 * len(sustain))) ** 2)
    candidates = named + np.arange(-1.3, 1.3, 0.02)
    lags = rate / 440 * 2 ** ((69 - candidates) / 12)

    def fit(periods: float) -> np.ndarray:
        return np.interp(periods * lags, np.arange(len(r)), r)

    best = (fit(1) + fit(2) + fit(3)).argmax()
    return float(candidates[best] + 12 * (fit(0.5)[best] > 0.97 * fit(1)[best]))


class Sampler:
    def __init__(self, bank: Bank, rate: int) -> None:
        self.rate = rate
        self.samples = [sample for file, pitch in bank.notes if (sample := _load(file, pitch, rate))]
        if not self.samples:
            raise UserError(f"the notes in {bank.notes[0][0].parent} are all silent")

    def play(self, rng: np.random.Generator, tone: Tone) -> Float[np.ndarray, " time"]:
        wanted = tone.pitch.mean() + rng.normal(0, 1)
        sample = min(self.samples, key=lambda sample: abs(sample.pitch - wanted))
        first, last = sample.loop
        position = np.cumsum(tone.at_samples(_OVERSAMPLING * 2 ** ((tone.pitch - sample.pitch) / 12), self.rate))
        position += rng.choice([0, rng.uniform(0, first)])  # some libraries' attacks are too slow for short notes
        looped = last - np.abs((position - first) % (2 * (last - first)) - (last - first))
        wave = np.interp(np.where(position < last, position, looped), np.arange(len(sample.wave)), sample.wave)
        return wave * tone.at_samples(tone.level, self.rate)
