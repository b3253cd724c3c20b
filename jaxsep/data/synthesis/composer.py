"""Generated polyphony: parts that share a key, chords and often a rhythm, and that cross, double and rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from jaxsep.data.synthesis.instruments import Instrument

_SCALES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 11), (0, 2, 3, 5, 7, 8, 10)
_ROOT_STEPS = 0, 3, 3, 3, 4, 1, 1, 5, 5, 6
"""How a chord's root moves, in scale degrees; most often up a fourth."""
_FIGURES = (
    ([4], [2, 2], [2], [3, 1], [2, 1, 1]),
    ([1], [1], [1], [2], [1.5, 0.5], [0.5, 0.5]),
    ([0.5, 0.5], [0.5, 0.5], [1], [0.75, 0.25], [0.5, 0.25, 0.25], [1 / 3] * 3),
    ([0.25] * 4, [0.25] * 4, [0.5, 0.25, 0.25], [0.5, 0.5], [1]),
)
"""Rhythms in beats, from calm to running."""


@dataclass(frozen=True)
class Note:
    start: float
    end: float
    pitch: int
    velocity: float
    """From 0 to 1."""


@dataclass(frozen=True)
class _Phrase:
    start: float
    beat: float
    scale: np.ndarray
    """Every pitch of the key."""
    roots: np.ndarray
    """The scale degree of the chord on each beat."""
    velocity: float


def compose(rng: np.random.Generator, players: Sequence[Instrument], seconds: float) -> list[list[Note]]:
    """A line for each player, the highest first."""
    singers = players[0].family == "voice"
    beat, tonic = 60 / rng.uniform(48, 110 if singers else 150), rng.integers(12)
    mode, chordal = np.array(_SCALES[rng.integers(len(_SCALES))]), rng.uniform(0.5 if singers else 0.1, 0.95)
    centres = -np.sort([-player.middle - rng.normal(0, 2) for player in players])
    centres += rng.uniform(0.5, 2.5) * np.linspace(1, -1, len(players)) * (len(players) - 1)
    lines: list[list[Note]] = [[] for _ in players]
    start = rng.uniform(0, 0.3)
    while start < seconds:
        tonic = (tonic + rng.choice([0, 0, 0, 5, 7])) % 12
        beats, per_chord = rng.choice([6, 8, 8, 12, 16]), rng.choice([1, 1, 2, 2, 4])
        roots = np.cumsum(rng.choice(_ROOT_STEPS, beats)).repeat(per_chord)[:beats] % 7
        scale = (tonic + mode + 12 * np.arange(10)[:, None]).ravel()
        phrase = _Phrase(start, beat * rng.uniform(0.93, 1.07), scale, roots, rng.uniform(0.4, 0.9))
        shared = _rhythm(rng, beats, rng.choice([0, 1, 1, 1, 2] if singers else [0, 1, 1, 2, 2, 3]))
        above: list[Note] = []
        for line, player, centre in zip(lines, players, centres, strict=True):
            own = _rhythm(rng, beats, rng.choice([0, 1, 1, 2] if singers else [0, 1, 1, 2, 2, 3]))
            rhythm, previous = shared if rng.random() < chordal else own, line[-1].pitch if line else centre
            notes = list(_melody(rng, phrase, rhythm, player, centre + rng.normal(0, 2), previous, above))
            if above and rng.random() < 0.08:  # doubling the part above, in unison or an octave lower
                drop = 12 * round((np.mean([note.pitch for note in above]) - centre) / 12 + 0.2)
                if all(player.low <= note.pitch - drop <= player.high for note in above):
                    notes = [replace(note, pitch=note.pitch - drop) for note in above]
            above = notes
            line += _with_rests(rng, [note for note in notes if note.end < seconds])
        start += beats * phrase.beat + rng.choice([0, 0, 0.2, 0.6])
    return lines


def _rhythm(rng: np.random.Generator, beats: int, pace: int) -> np.ndarray:
    """The edges of notes, in beats."""
    lengths: list[float] = [0]
    while sum(lengths) < beats:
        lengths += _FIGURES[pace][rng.integers(len(_FIGURES[pace]))]
    edges = np.cumsum(lengths)
    return np.append(edges[edges < beats - rng.choice([0.01, 0.99, 1.99])], beats)


def _melody(
    rng: np.random.Generator,
    phrase: _Phrase,
    edges: np.ndarray,
    player: Instrument,
    centre: float,
    pitch: float,
    above: Sequence[Note],
) -> Iterator[Note]:
    """Small steps near the centre, on chord notes where it counts, and mostly under the part above."""
    degrees = np.flatnonzero((phrase.scale >= player.low) & (phrase.scale <= player.high))
    options, agility, caution = phrase.scale[degrees], rng.uniform(1.2, 4), rng.uniform(0.5, 4)
    for begin, end in pairwise(edges):
        start, leap = phrase.start + begin * phrase.beat, np.abs(options - pitch)
        in_chord = np.isin((degrees - phrase.roots[int(begin)]) % 7, (0, 2, 4))
        stressed = begin % 1 < 0.01 or end - begin >= 1
        cost = np.minimum(np.abs(leap - 1.5) / agility, 4) + ((options - centre) / 7) ** 2 / 2 - 3 * stressed * in_chord
        cost += caution * (options >= next((note.pitch for note in above if note.end > start + 0.01), 128))
        pitch = options[np.argmin(cost - rng.gumbel(size=len(cost)))]
        velocity = float(np.clip(phrase.velocity + rng.normal(0, 0.06), 0.1, 1))
        yield Note(start, phrase.start + end * phrase.beat, int(pitch), velocity)


def _with_rests(rng: np.random.Generator, notes: list[Note]) -> list[Note]:
    if rng.random() < 0.2:
        first, last = np.sort(rng.integers(-2, len(notes) + 3, 2).clip(0))
        notes = notes[:first] + notes[last:]
    return [note for note in notes if rng.random() > 0.03]
