"""Loudness balance (Ward et al., 2017): each source's loudness minus the mix's, measured and estimated."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from jaxsep.data import audio
from jaxsep.data.dataset import Dataset
from jaxsep.evaluation.metrics import best_order, pairwise_si_sdr
from jaxsep.evaluation.systems import ModelSystem
from jaxsep.evaluation.takes import choose_ensembles, read_take
from jaxsep.inference.separator import Separator
from jaxsep.progress import Progress
from jaxsep.signal.loudness import Signal, loudness
from jaxsep.storage import save_figure


def balance(stems: Iterable[Signal], mixture: Signal, rate: int) -> list[float]:
    """In LU. All is first brought to one level, so that BS.1770's absolute gate does not take a quiet recording."""
    gain = 0.5 / (np.abs(mixture).max(initial=0) + 1e-20)
    whole = loudness(gain * mixture, rate)
    return [loudness(gain * stem, rate) - whole for stem in stems]


def of_file(path: Path, separator: Separator) -> pd.DataFrame:
    mixture, rate = audio.read(path)
    stems = separator.separate(mixture, rate)
    estimated = balance((stem.T for stem in stems.values()), mixture.T, rate)
    return pd.DataFrame({"piece": path.stem, "source": list(stems), "estimated": estimated})


def of_dataset(dataset: Dataset, separator: Separator | None, stems: list[str], progress: Progress) -> pd.DataFrame:
    """A row for each source of each ensemble, `measured` from its stem and, with a model, `estimated`."""
    wanted = (separator.description.model.sources, separator.description.stems) if separator else (None, stems)
    chosen, tables = choose_ensembles(dataset.pieces, *wanted), []
    for number, ensemble in enumerate(chosen, 1):
        take = read_take(dataset, ensemble, mono=False)
        columns = {"song": number, "piece": ensemble.piece.name, "source": take.parts}
        columns |= {"instrument": [part.instrument for part in ensemble.sources]}
        columns |= {"measured": balance(take.references, take.mixture, take.rate)}
        if separator:
            found = ModelSystem(separator)(take)
            order = slice(None) if found.ordered else best_order(pairwise_si_sdr(take.references, found.stems))
            columns |= {"estimated": balance(found.stems[order], take.mixture, take.rate)}
        tables.append(pd.DataFrame(columns))
        progress("Measuring", number, len(chosen))
    return pd.concat(tables, ignore_index=True)


def error_statistics(table: pd.DataFrame, folds: int = 5, repeats: int = 1000) -> dict[str, Any]:
    """Table 1 of the paper, and its errors once a bias that was estimated on other songs is removed."""
    errors = table.assign(error=table["estimated"] - table["measured"]).dropna(subset="error")
    by_song = errors.groupby("song")["error"]
    rmse = by_song.apply(lambda song: np.sqrt(np.mean(song**2)))
    statistics = {
        "song_rmse": rmse.mean(),
        "song_rmse_margin": stats.t.ppf(0.975, len(rmse) - 1) * rmse.sem(),
        "mean_error": errors["error"].mean(),
        "sd_source": by_song.std().mean(),
        "sd_song": errors.groupby("instrument")["error"].std().mean(),
    }
    if len(rmse) < 2:
        return statistics
    song, rng, values = pd.factorize(errors["song"])[0], np.random.default_rng(0), errors["error"].to_numpy()
    instrument, names = pd.factorize(errors["instrument"])
    of_songs, of_sources = [], []
    for _ in range(repeats):
        fold = (rng.permutation(len(rmse)) % folds)[song]
        bias = (values.sum() - np.bincount(fold, values)) / (len(values) - np.bincount(fold))
        squares = (values - bias[fold]) ** 2
        of_songs.append(np.sqrt(np.bincount(song, squares) / np.bincount(song)).mean())
        of_sources.append(np.sqrt(np.bincount(instrument, squares) / np.bincount(instrument)))
    corrected = dict(zip(names, np.mean(of_sources, 0), strict=True))
    return statistics | {"corrected_song_rmse": np.mean(of_songs), "corrected_source_rmse": corrected}


def plot_violins(table: pd.DataFrame, path: Path) -> None:
    """Each instrument's distribution with its quartiles: measured on the left, estimated on the right."""
    from matplotlib.figure import Figure

    groups = table.groupby("instrument" if "instrument" in table else "source")
    figure, kinds = (
        Figure((2 + 1.3 * min(len(groups), 20), 4), layout="constrained"),
        list(table.filter(["measured", "estimated"])),
    )
    axes = figure.subplots(subplot_kw={"ylabel": "Loudness relative to the mix (LU)"})
    for number, kind in enumerate(kinds):
        columns = [rows[kind].dropna().to_numpy() for _, rows in groups]
        places = [place for place, column in enumerate(columns) if len(column)]
        side: Any = ("low", "high")[number] if len(kinds) > 1 else "both"
        drawn = axes.violinplot(
            [columns[p] for p in places], places, quantiles=[[0.25, 0.5, 0.75]] * len(places), side=side
        )
        drawn["cquantiles"].set_label(kind)
    axes.set_xticks(range(len(groups)), [str(name) for name, _ in groups], parse_math=False)
    axes.legend()
    save_figure(figure, path)
