"""Pitch tracks of the references by pYIN (Mauch and Dixon, 2014), computed once for each recording."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxsep.data.dataset import Dataset
from jaxsep.data.index import Recording
from jaxsep.errors import import_extra
from jaxsep.storage import atomic, cache_folder

Pitches = Float[np.ndarray, "*part frame"]
"""MIDI pitches at `FRAME_RATE` a second, and NaN where there is none."""

_RATE, _HOP, _WINDOW = 16_000, 640, 1280
FRAME_RATE = _RATE / _HOP


def track(samples: Float[np.ndarray, " time"]) -> Pitches:
    """Of audio at 16 kHz, to a fifth of a semitone, from D1 to D7."""
    librosa = import_extra("librosa", "report", "Pitch analysis")
    low, high = librosa.midi_to_hz([26, 98])
    hertz, _, _ = librosa.pyin(
        samples, sr=_RATE, fmin=low, fmax=high, frame_length=_WINDOW, hop_length=_HOP, resolution=0.2
    )
    level = librosa.feature.rms(y=samples, frame_length=_WINDOW, hop_length=_HOP)[0]
    # pYIN is deaf to level, and would follow hum or a neighbour's bleed through every rest.
    return np.where(level > 0.03 * np.percentile(level, 98), librosa.hz_to_midi(hertz), np.nan)


def pitch_track(dataset: Dataset, recording: Recording) -> Pitches:
    cache = cache_folder("pitch") / f"{recording.digest}.v1.npy"
    if not cache.exists():
        samples = dataset.read(recording, 0, _RATE, max(_WINDOW, round(recording.seconds * _RATE)), 1)
        with atomic(cache) as scratch, scratch.open("wb") as file:
            np.save(file, track(samples[:, 0]))
    return np.load(cache)


def excerpt(tracks: Sequence[Pitches], start: float, end: float) -> Pitches:
    """The same stretch of several parts, which may have ended before it does."""
    first, last = round(start * FRAME_RATE), round(end * FRAME_RATE)
    spans = [pitches[first:last] for pitches in tracks]
    return np.stack([np.pad(span, (0, last - first - len(span)), constant_values=np.nan) for span in spans])
