"""The best, median and worst examples, separated again so that they can be heard and seen."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

from jaxsep.data.audio import resample
from jaxsep.errors import UserError
from jaxsep.evaluation.confusion import source_confusion
from jaxsep.evaluation.metrics import pairwise_si_sdr
from jaxsep.evaluation.report import figures
from jaxsep.evaluation.report.statistics import finest
from jaxsep.evaluation.stored import Evaluation
from jaxsep.evaluation.tables import EXAMPLE
from jaxsep.evaluation.takes import read_take

_LONGEST_SECONDS, _MP3_RATE = 6, 44_100


class Sound(NamedTuple):
    label: str
    mp3: bytes
    spectrogram: bytes


class Excerpt(NamedTuple):
    title: str
    description: str
    mixture: Sound
    pairs: list[tuple[Sound, Sound]]
    """Each reference with its estimate."""
    pitch_tracks: bytes | None


def excerpts(evaluation: Evaluation) -> Iterator[Excerpt]:
    examples = finest(evaluation.scores).groupby(EXAMPLE)
    ranked = examples["si_sdr_improvement"].mean().dropna().sort_values(ascending=False).index
    places = {len(ranked) // 2: "Median", len(ranked) - 1: "Worst", 0: "Best"} if len(ranked) else {}
    for place, title in sorted(places.items()):
        yield _excerpt(evaluation, examples.get_group(ranked[place]), title)


def _excerpt(evaluation: Evaluation, rows: pd.DataFrame, title: str) -> Excerpt:
    take, first = read_take(evaluation.dataset, evaluation.ensemble(rows), evaluation.summary["mono"]), rows.iloc[0]
    estimates = evaluation.system(take)
    start, end = (round(first[edge] * take.rate) for edge in ("start", "end"))
    stems = estimates.stems[[list(estimates.names).index(name) for name in rows["estimate"]]]
    mixture, references, stems = (x[..., start:end] for x in (take.mixture, take.references, stems))
    scores = pairwise_si_sdr(references, stems).diagonal()
    if not np.allclose(scores.clip(max=60), rows["si_sdr"].clip(upper=60), atol=0.3, equal_nan=True):
        raise UserError(f"what {evaluation.folder} scored has changed since; run `jaxsep eval` again")

    length = min(end - start, _LONGEST_SECONDS * take.rate)
    offset = (end - start - length) // 2
    mixture, references, stems = (x[..., offset : offset + length] for x in (mixture, references, stems))
    peak = max(np.abs(x).max() for x in (mixture, references, stems)) + 1e-20

    def sound(label: str, signal: np.ndarray) -> Sound:
        samples = resample(0.9 * signal[:2].T / peak, take.rate, _MP3_RATE, length * _MP3_RATE // take.rate)
        soundfile.write(mp3 := io.BytesIO(), samples, _MP3_RATE, format="MP3")
        top = 12_000 if evaluation.of_stems else 4000
        return Sound(label, mp3.getvalue(), figures.spectrogram(signal.mean(0), take.rate, mixture.std(), top))

    seconds, tracks = ((start + offset) / take.rate, (start + offset + length) / take.rate), None
    if not evaluation.of_stems:
        swaps = sorted({time for times in source_confusion(references, stems, take.rate).swaps for time in times})
        tracks = figures.pitch_tracks(
            evaluation.pitches(rows.assign(start=seconds[0], end=seconds[1])), take.parts, swaps
        )
    pairs = [
        (sound(f"{name}: reference", reference), sound(f"{name}: estimate, SI-SDR {score:.1f} dB", stem))
        for name, reference, stem, score in zip(take.parts, references, stems, rows["si_sdr"], strict=True)
    ]
    description = f"{first['piece']}, {seconds[0]:.1f} to {seconds[1]:.1f} s"
    return Excerpt(
        f"{title}: {rows['si_sdr_improvement'].mean():+.1f} dB", description, sound("Mixture", mixture), pairs, tracks
    )
