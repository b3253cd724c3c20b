"""From a segment to a training example: reading, augmenting and mixing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np
from jaxtyping import Float

from jaxsep.data.activity import together
from jaxsep.data.config import Augmentation, DataConfig
from jaxsep.data.dataset import Dataset, Part
from jaxsep.data.segments import Segments
from jaxsep.data.stretch import stretch


class Example(TypedDict):
    mixture: Float[np.ndarray, "*batch channel time"]
    sources: NotRequired[Float[np.ndarray, "*batch source channel time"]]
    tags: NotRequired[Float[np.ndarray, "*batch source"]]


class _Excerpt(NamedTuple):
    dataset: Dataset
    part: Part
    start: float
    tags: tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class Pool:
    """The segments of one data set."""

    dataset: Dataset
    segments: Segments
    weight: float = 0.0
    """For a supplement, the share of examples that draw on it."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Makes the example for a segment of `pool`. All chance comes from the generator that it is given."""

    pool: Pool
    config: DataConfig
    augment: Augmentation
    sources: int
    channels: int
    weak: bool = False
    """Whether examples have tags in place of sources."""
    supplements: Sequence[Pool] = ()

    def __len__(self) -> int:
        return len(self.pool.segments)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        augment, excerpts = self.augment, self._choose(index, rng)
        draws = len(excerpts) if augment.pitch_per_source else 1
        semitones = rng.uniform(-augment.semitones, augment.semitones, draws) * (rng.random(draws) < augment.pitch)
        speeds = np.broadcast_to(2 ** (semitones / 12), len(excerpts))
        parts = np.stack([self._read(excerpt, speed, rng) for excerpt, speed in zip(excerpts, speeds, strict=True)])
        decibels = _between(rng, augment.gain_db, len(parts)) * (rng.random(len(parts)) < augment.gain)
        present = rng.random(len(parts)) >= augment.absent
        present[rng.integers(len(parts))] = True
        parts *= (present * 10 ** (decibels / 20)).astype(np.float32)[:, None, None]
        if augment.amplitude != (1, 1) or augment.swap_channels:
            for part in parts:
                part[:] = (
                    _between(rng, augment.amplitude, 1) * part[:: -1 if rng.random() < augment.swap_channels else 1]
                )
        if self.weak:
            return {"mixture": parts.sum(0), "tags": self._tags(excerpts, present)}
        order = rng.permutation(self.sources) if augment.shuffle else np.arange(self.sources)
        return {"mixture": parts.sum(0), "sources": parts[order]}

    def _tags(self, excerpts: Sequence[_Excerpt], present: np.ndarray) -> Float[np.ndarray, " source"]:
        """A tagged clip's own tags, or else which stems are heard."""
        if (tags := excerpts[0].tags) is not None:
            return np.array([stem.casefold() in tags for stem in self.config.stems or ()], np.float32)
        playing = [
            together([part.main.activity], np.array([start]), self.config.seconds)[0] for _, part, start, _ in excerpts
        ]
        return (present * (np.array(playing) > 0.05)).astype(np.float32)[: self.sources]

    def _choose(self, index: int, rng: np.random.Generator) -> list[_Excerpt]:
        """The sources, and then any other parts of the mixture."""
        excerpts = self._excerpts(self.pool, index, rng)
        if rng.random() < self.augment.random_mix:
            for slot in range(
                1, min(self.sources, len(excerpts))
            ):  # slot by slot, so that a soprano is replaced by a soprano
                excerpts[slot] = self._excerpts(self.pool, None, rng)[slot]
        drawn = np.searchsorted(np.cumsum([pool.weight for pool in self.supplements]), rng.random(), side="right")
        if drawn < len(self.supplements):
            guests = self._excerpts(self.supplements[int(drawn)], None, rng)
            if len(guests) >= self.sources:
                return guests
            excerpts[rng.integers(self.sources)] = guests[0]
        return excerpts

    def _excerpts(self, pool: Pool, index: int | None, rng: np.random.Generator) -> list[_Excerpt]:
        """The parts of one segment, or of a random one."""
        ensemble, start = pool.segments[int(rng.integers(len(pool.segments))) if index is None else index]
        if self.augment.jitter:
            seconds = self.config.seconds
            moved = max(0, min(start + rng.uniform(-0.5, 0.5) * seconds, ensemble.piece.seconds - seconds))
            if ensemble.playing(np.array([moved]), seconds)[0] > pool.segments.threshold:
                start = moved
        return [_Excerpt(pool.dataset, part, start, ensemble.piece.tags) for part in ensemble.sources + ensemble.others]

    def _read(self, excerpt: _Excerpt, speed: float, rng: np.random.Generator) -> Float[np.ndarray, "channel time"]:
        (dataset, part, start, _), rate, length = excerpt, self.config.sample_rate, self.config.segment
        recording = part.renders[rng.integers(len(part.renders))] if self.augment.microphones else part.main
        if self.augment.pitch_per_source and speed != 1:
            audio = dataset.read(recording, start, rate / speed, round(length / speed), self.channels)
            return stretch(audio, length, rate).T
        start += self.config.seconds * (1 - speed) / 2
        return dataset.read(recording, start, rate / speed, length, self.channels).T


def _between(rng: np.random.Generator, ends: tuple[float, float], count: int) -> Float[np.ndarray, " count"]:
    return rng.uniform(min(ends), max(ends), count)
