"""The report's plots, as PNG images whose size does not depend on the number of examples."""

import io
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxsep.evaluation.pitch_tracks import FRAME_RATE, Pitches
from jaxsep.evaluation.report.statistics import commonest, finest, instrument_pairs
from jaxsep.evaluation.tables import EXAMPLE


def as_text() -> AbstractContextManager[None]:
    """Within this, names are drawn as they are: one with dollar signs is not a formula."""
    return matplotlib.rc_context({"text.parse_math": False})


def _png(figure: Figure) -> bytes:
    figure.savefig(image := io.BytesIO(), format="png", dpi=100)
    return image.getvalue()


def pair_matrix(scores: pd.DataFrame) -> bytes:
    means = instrument_pairs(scores)
    figure, names = Figure((5.6, 4.8), layout="constrained"), [name[:14] for name in means.index]
    axes = figure.subplots(subplot_kw={"xlabel": "with", "title": "SI-SDR improvement by pair (dB)"})
    image = axes.imshow(values := means.to_numpy(float), cmap="YlGnBu")
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            colour = "white" if np.asarray(image.norm(value)) > 0.55 else "black"
            axes.text(
                column, row, f"{value:.0f}", ha="center", va="center", color=colour, size=min(10, 150 / len(names))
            )
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    return _png(figure)


def against(scores: pd.DataFrame, column: str, label: str) -> bytes:
    """Each example's SI-SDR against one measure of its context, with Pearson's correlation."""
    examples = finest(scores).groupby(EXAMPLE)[[column, "si_sdr"]].mean().dropna()
    x, y = examples[column], examples["si_sdr"]
    figure = Figure((5.6, 4.8), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": label, "ylabel": "SI-SDR (dB)"})
    shown = examples.sample(min(len(examples), 500), random_state=0)
    axes.scatter(shown[column], shown["si_sdr"], s=10, alpha=0.5, linewidths=0)
    if x.nunique() > 1 and y.nunique() > 1:
        axes.plot(ends := np.array([x.min(), x.max()]), np.polyval(np.polyfit(x, y, 1), ends), color="C3")
        axes.set_title(f"r = {x.corr(y):.2f} over {len(examples)} examples")
    return _png(figure)


def stem_boxes(named: Mapping[str, pd.DataFrame]) -> bytes:
    everything = pd.concat(named.values())
    stems, columns = commonest(everything), list(everything.filter(["sdr", "sir", "sar"])) or ["snr"]
    figure = Figure((11.4, 1.4 + 0.35 * len(stems) * len(named)), layout="constrained")
    for axes, column in zip(figure.subplots(1, len(columns), sharey=True, squeeze=False)[0], columns, strict=True):
        for number, (name, scores) in enumerate(named.items()):
            values = [scores.loc[scores["instrument"] == stem].get(column, pd.Series()).dropna() for stem in stems]
            places = np.arange(len(stems)) + 0.8 * ((number + 0.5) / len(named) - 0.5)
            style = {"patch_artist": True, "boxprops": {"facecolor": f"C{number}"}, "medianprops": {"color": "black"}}
            axes.boxplot(
                values, positions=places, widths=0.7 / len(named), orientation="horizontal", label=name, **style
            )
        axes.set(xlabel=f"{str(column).upper()} (dB)", yticks=range(len(stems)), yticklabels=stems)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return _png(figure)


def spectrogram(mono: np.ndarray, rate: int, level: float, top: float) -> bytes:
    """Up to `top` Hz, over 60 dB below the RMS `level`, so that an example's pictures are comparable."""
    figure, size = Figure((3.7, 1.9), layout="constrained"), 1 << round(0.04 * rate).bit_length()
    axes = figure.subplots(subplot_kw={"xlabel": "s", "ylabel": "kHz"})
    signal = np.pad(mono / (level + 1e-20), (0, max(0, 2 * size - len(mono)))) + 1e-10
    scale: dict[str, Any] = {"scale_by_freq": False, "vmin": -60, "vmax": 0, "cmap": "magma"}
    with np.errstate(divide="ignore"):
        axes.specgram(
            signal, NFFT=size, Fs=rate / 1000, noverlap=3 * size // 4, xextent=(0, len(signal) / rate), **scale
        )
    axes.set_ylim(0, min(top, rate / 2) / 1000)
    return _png(figure)


def pitch_tracks(pitches: Pitches, names: Sequence[str], swaps: Sequence[float]) -> bytes:
    figure = Figure((7.5, 1.9), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "s", "ylabel": "MIDI pitch"})
    lines = axes.plot(np.arange(pitches.shape[1]) / FRAME_RATE, pitches.T, ".", ms=4)
    marks = [axes.axvline(time, color="black", ls=":") for time in swaps]
    labels = [name[:20] for name in names] + ["outputs swap"] * bool(marks)
    figure.legend([*lines, *marks[:1]], labels, loc="outside right upper", fontsize="small")
    return _png(figure)
