"""From a segment to a training example: reading, augmenting and mixing."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from jaxtyping import Float

from jaxsep.data.config import Augmentation, DataConfig
from jaxsep.data.dataset import Dataset, Part
from jaxsep.data.segments import Ensemble, Segments
from jaxsep.data.stretch import stretch


class Example(TypedDict):
    mixture: Float[np.ndarray, "*batch channel time"]
    sources: Float[np.ndarray, "*batch source channel time"]


@dataclass(frozen=True, eq=False)
class Examples:
    """Makes the example for a segment. All chance comes from the generator that it is given."""

    dataset: Dataset
    segments: Segments
    config: DataConfig
    augment: Augmentation
    channels: int

    def __len__(self) -> int:
        return len(self.segments)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        augment, (ensemble, start) = self.augment, self._place(index, rng)
        count = len(ensemble.sources)
        placed = [(part, start) for part in ensemble.sources + ensemble.others]
        if rng.random() < augment.random_mix:
            for slot in range(1, count):  # slot by slot, so that a soprano is replaced by a soprano
                other, other_start = self._place(rng.integers(len(self)), rng)
                placed[slot] = other.sources[slot], other_start
        draws = len(placed) if augment.pitch_per_source else 1
        semitones = rng.uniform(-augment.semitones, augment.semitones, draws) * (
            rng.random(draws) < augment.pitch
        )
        speeds = np.broadcast_to(2 ** (semitones / 12), len(placed))
        parts = np.stack(
            [self._read(*place, speed, rng) for place, speed in zip(placed, speeds, strict=True)]
        )
        decibels = rng.uniform(*sorted(augment.gain_db), len(parts)) * (rng.random(len(parts)) < augment.gain)
        parts *= 10 ** (decibels[:, None, None].astype(np.float32) / 20)
        order = rng.permutation(count) if augment.shuffle else np.arange(count)
        return {"mixture": parts.sum(0), "sources": parts[order]}

    def _place(self, index: int, rng: np.random.Generator) -> tuple[Ensemble, float]:
        (ensemble, start), seconds = self.segments[index], self.config.seconds
        if self.augment.jitter:
            moved = max(0, min(start + rng.uniform(-0.5, 0.5) * seconds, ensemble.piece.seconds - seconds))
            if ensemble.playing(np.array([moved]), seconds)[0] > self.segments.threshold:
                return ensemble, moved
        return ensemble, start

    def _read(
        self, part: Part, start: float, speed: float, rng: np.random.Generator
    ) -> Float[np.ndarray, "channel time"]:
        rate, length = self.config.sample_rate, self.config.segment
        recording = part.renders[rng.integers(len(part.renders))] if self.augment.microphones else part.main
        if self.augment.pitch_per_source and speed != 1:
            audio = self.dataset.read(recording, start, rate / speed, round(length / speed), self.channels)
            return stretch(audio, length, rate).T
        start += self.config.seconds * (1 - speed) / 2
        return self.dataset.read(recording, start, rate / speed, length, self.channels).T
