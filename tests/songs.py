"""Synthetic stereo songs with four stems. To write some: python tests/songs.py FOLDER [SONGS]"""

import sys
from pathlib import Path

import numpy as np
from scipy import signal
from support import write

from jaxsep.data.synthesis.composer import compose
from jaxsep.data.synthesis.instruments import INSTRUMENTS
from jaxsep.data.synthesis.performer import Performer
from jaxsep.data.synthesis.synthesiser import Synthesiser

PLAYERS = {instrument.name: instrument for instrument in INSTRUMENTS}


def drums(rng, length, rate):
    time, beat = np.arange(rate // 4) / rate, round(rate * rng.uniform(0.2, 0.3))
    kick = 3 * np.sin(2 * np.pi * rng.uniform(50, 80) * time + 9 * (1 - np.exp(-40 * time))) * np.exp(-20 * time)
    hiss = rng.standard_normal(len(time))
    kit, hits = (
        [kick, np.diff(hiss, prepend=0) * np.exp(-70 * time) / 3, hiss * np.exp(-25 * time)],
        np.zeros((3, length)),
    )
    for index, start in enumerate(range(0, length, beat)):
        hits[(0, 1, 2, 1)[index % 4], start] = rng.uniform(0.6, 1)
    return sum(signal.oaconvolve(row, drum)[:length] for row, drum in zip(hits, kit, strict=True))


def song(seed, seconds, rate):
    rng, length = np.random.default_rng(seed), seconds * rate
    cast = {
        "vocals": rng.choice(["Soprano", "Alto", "Tenor"]),
        "other": rng.choice(["Violin", "Trumpet", "Clarinet"]),
        "bass": "Contrabass",
    }
    stems, players = {"drums": drums(rng, length, rate)}, [PLAYERS[name] for name in cast.values()]
    for stem, player, notes in zip(cast, players, compose(rng, players, seconds), strict=True):
        sound, stems[stem] = Synthesiser(rng, player, rate), np.zeros(length + 6 * rate)
        for tone in Performer.draw(rng, player, 0).perform(rng, notes):
            wave = sound.play(rng, tone)
            stems[stem][round(tone.notes[0].start * rate) :][: len(wave)] += wave
    angles = dict(zip(stems, rng.uniform(0.2, np.pi / 2 - 0.2, 4), strict=True))
    return {
        name: np.outer(0.05 * x[:length] / (x[:length].std() + 1e-9), [np.cos(angles[name]), np.sin(angles[name])])
        for name, x in stems.items()
    }


def write_songs(root, count, seconds=8, rate=16_000):
    for number in range(count):
        for name, samples in song(number, seconds, rate).items():
            write(root / ("test" if number % 10 == 9 else "train") / f"song{number}" / f"{name}.flac", samples, rate)
    return root


if __name__ == "__main__":
    write_songs(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 100)
