"""From written notes to played ones: articulation, timing, intonation, vibrato and dynamics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from jaxtyping import Float

from jaxsep.data.synthesis.composer import Note
from jaxsep.data.synthesis.instruments import Instrument

CONTROL_RATE = 200
Curve = Float[np.ndarray, " frame"]
"""Values at `CONTROL_RATE` a second."""
Articulation = Literal["staccato", "detached", "legato"]


@dataclass(frozen=True)
class Tone:
    """One unbroken sound: a note, or several under a slur."""

    notes: Sequence[Note]
    articulation: Articulation
    pitch: Curve
    level: Curve

    def at_samples(self, curve: Curve, rate: int) -> Float[np.ndarray, " time"]:
        samples = (len(curve) - 1) * rate // CONTROL_RATE
        return np.interp(np.arange(samples) * (CONTROL_RATE / rate), np.arange(len(curve)), curve)


def wander(rng: np.random.Generator, frames: int, per_second: float) -> Curve:
    """A random curve of about unit deviation that turns `per_second` times a second."""
    position = rng.random() + np.arange(frames) * (per_second / CONTROL_RATE)
    return np.interp(position, np.arange(int(position[-1]) + 2), rng.normal(0, 1.2, int(position[-1]) + 2))


@dataclass(frozen=True)
class Performer:
    """One player's habits. Times are in seconds, and pitches in semitones."""

    tuning: float
    intonation: float
    unsteadiness: float
    scoop: float
    glide: float
    vibrato: float
    vibrato_rate: float
    timing: float
    attack: float
    release: float
    staccato: float
    legato: float
    swell: float

    @classmethod
    def draw(cls, rng: np.random.Generator, instrument: Instrument, tuning: float) -> Self:
        singer, bowed = instrument.family == "voice", instrument.family == "strings"
        looseness = rng.uniform(0.4, 1.4) * (2.2 if singer else 1)
        return cls(
            tuning=tuning + rng.normal(0, 0.06),
            intonation=0.07 * looseness,
            unsteadiness=0.025 * looseness**1.5,
            scoop=rng.uniform(0, 0.4) * looseness,
            glide=rng.uniform(0.05, 0.2) if singer else rng.uniform(0.01, 0.06 if bowed else 0.03),
            vibrato=instrument.vibrato * rng.choice([0.15, 0.5, 1, 1.5]) * rng.uniform(0.7, 1.3),
            vibrato_rate=rng.uniform(4.6, 6.8),
            timing=rng.uniform(0.008, 0.03) * (1.5 if singer else 1),
            attack=rng.uniform(0.02, 0.14 if singer or bowed else 0.07),
            release=rng.uniform(0.05, 0.25 if bowed else 0.12),
            staccato=0.0 if singer else rng.choice([0, 0.2, 0.8]),
            legato=rng.uniform(0.6, 0.95) if singer else rng.uniform(0, 0.7),
            swell=rng.uniform(1, 3.5),
        )

    def perform(self, rng: np.random.Generator, notes: Sequence[Note]) -> Iterator[Tone]:
        """Short notes may be staccato. Others are slurred into the next, or detached from it."""
        slur: list[Note] = []
        for note, following in zip(notes, [*notes[1:], None], strict=False):
            slur.append(
                replace(
                    note,
                    start=max(0, note.start + min(self.timing, (note.end - note.start) / 8) * rng.normal()),
                )
            )
            joined = (
                following is not None and following.start - note.end < 0.03 and abs(following.pitch - slur[0].pitch) < 8
            )
            if len(slur) == 1 and note.end - note.start < 0.45 and rng.random() < self.staccato:
                yield self._tone(rng, slur, "staccato", gap=rng.uniform(0.35, 0.6) * (note.end - note.start))
            elif joined and note.end - slur[0].start < 5 and rng.random() < self.legato:
                continue
            else:
                gap = min(rng.exponential(0.04), 0.25 * (note.end - note.start))
                yield self._tone(rng, slur, "legato" if len(slur) > 1 else "detached", gap)
            slur = []

    def _tone(self, rng: np.random.Generator, notes: list[Note], articulation: Articulation, gap: float) -> Tone:
        held = max(0.03, notes[-1].end - gap - notes[0].start)
        notes[-1] = replace(notes[-1], end=notes[0].start + held)
        time = np.arange(round((held + self.release) * CONTROL_RATE) + 1) / CONTROL_RATE
        onsets = np.array([note.start - notes[0].start for note in notes])
        frames, since = len(time), time - onsets[:, None]
        age = np.where(since >= 0, since, np.inf).min(0)

        def steps(values: np.ndarray, seconds: np.ndarray | float) -> Curve:
            return values[0] + np.diff(values) @ (1 + np.tanh(4 * since[1:] / seconds)) / 2

        glides = self.glide * rng.lognormal(0, 0.4, (len(notes) - 1, 1))
        pitch = steps(np.array([note.pitch + rng.normal(self.tuning, self.intonation) for note in notes]), glides)
        pitch -= self.scoop * rng.normal(0.6, 1) * np.exp(-time / rng.uniform(0.015, 0.03 + self.glide / 2))
        pitch += self.unsteadiness * (
            wander(rng, frames, 3) + 0.6 * wander(rng, frames, 12) + 0.3 * wander(rng, frames, 50)
        )
        turns = rng.random() + np.cumsum(self.vibrato_rate * (1 + 0.07 * wander(rng, frames, 3))) / CONTROL_RATE
        vibrato = np.sin(2 * np.pi * turns) * (1 + 0.3 * wander(rng, frames, 2)) * np.tanh(age / rng.uniform(0.05, 0.5))

        decibels = 24 * (steps(np.array([note.velocity for note in notes]), 0.08) - 1)
        decibels += (
            self.swell * (wander(rng, frames, 1.5) + 0.3 * wander(rng, frames, 10)) + rng.uniform(0, 1.2) * vibrato
        )
        decibels -= rng.exponential(4, len(notes) - 1) @ np.exp(-((since[1:] / (0.02 + self.glide / 3)) ** 2))
        decibels -= rng.uniform(-2, 25 if articulation == "staccato" else 6) * time / max(held, 0.4)
        attack = min(self.attack * rng.lognormal(0, 0.3), held / 2)
        shape = (
            np.sin(np.pi / 2 * np.minimum(time / attack, 1)) ** 2 * np.clip((time[-1] - time) / self.release, 0, 1) ** 2
        )
        return Tone(notes, articulation, pitch + self.vibrato * vibrato, 10 ** (decibels / 20) * shape)
