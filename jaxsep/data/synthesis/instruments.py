"""The instruments, and the ensembles that are drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxsep.errors import UserError, suggest

Family = Literal["strings", "woodwind", "brass", "voice"]


@dataclass(frozen=True)
class Instrument:
    name: str
    family: Family
    low: int
    high: int
    """The usual range, as MIDI pitches."""
    programs: tuple[int, ...]
    """General MIDI programs that sound like it."""
    vibrato: float = 0.0
    """The usual depth, in semitones either way."""
    hollow: bool = False
    """Whether the low even harmonics are weak."""

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


INSTRUMENTS = (
    Instrument("Violin", "strings", 55, 91, (40, 110), 0.2),
    Instrument("Viola", "strings", 48, 79, (41,), 0.2),
    Instrument("Cello", "strings", 36, 70, (42,), 0.18),
    Instrument("Contrabass", "strings", 29, 57, (43,), 0.1),
    Instrument("Flute", "woodwind", 60, 93, (73, 74, 72), 0.12),
    Instrument("Oboe", "woodwind", 58, 87, (68, 69), 0.08),
    Instrument("Clarinet", "woodwind", 50, 86, (71,), 0.02, hollow=True),
    Instrument("Saxophone", "woodwind", 46, 82, (64, 65, 66), 0.1),
    Instrument("Bassoon", "woodwind", 35, 67, (70, 67), 0.05),
    Instrument("Trumpet", "brass", 54, 82, (56,), 0.04),
    Instrument("Horn", "brass", 43, 74, (60,), 0.02),
    Instrument("Trombone", "brass", 40, 69, (57,), 0.03),
    Instrument("Tuba", "brass", 29, 57, (58,), 0.02),
    Instrument("Soprano", "voice", 60, 81, (52, 53), 0.35),
    Instrument("Alto", "voice", 54, 74, (52, 53), 0.3),
    Instrument("Tenor", "voice", 48, 68, (52, 53), 0.3),
    Instrument("Bass", "voice", 40, 62, (52, 53), 0.25),
)

_ENSEMBLES: dict[tuple[Family, ...], float] = {
    ("strings",): 0.22,
    ("woodwind",): 0.13,
    ("brass",): 0.12,
    ("voice",): 0.25,
    ("strings", "woodwind", "brass"): 0.28,
}


def cast(names: Sequence[str]) -> list[Instrument]:
    known = {instrument.name.lower(): instrument for instrument in INSTRUMENTS}
    if unknown := [name for name in names if name.lower() not in known]:
        raise UserError(f"there is no instrument '{unknown[0]}'; {suggest(unknown[0].lower(), known)}")
    return [known[name.lower()] for name in names]


def draw_players(rng: np.random.Generator, registers: Sequence[float]) -> list[Instrument]:
    """An instrument for each register, a MIDI pitch. Neighbours often play the same one."""
    families = list(_ENSEMBLES)[rng.choice(len(_ENSEMBLES), p=list(_ENSEMBLES.values()))]
    choices = [instrument for instrument in INSTRUMENTS if instrument.family in families]
    players: list[Instrument] = []
    for register in registers:
        if players and abs(players[-1].middle - register) < 10 and rng.random() < 0.25:
            players.append(players[-1])
        else:
            players.append(min(choices, key=lambda one: abs(one.middle - register) + rng.uniform(0, 7)))
    return players
