"""The report's tables, as plain rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxsep.evaluation.tables import EXAMPLE

HEADINGS = {"si_sdr": "SI-SDR", "si_sdr_improvement": "SI-SDR improvement", "sdr": "SDR", "sir": "SIR", "sar": "SAR"}
SCOPES = {"segment": "By segment", "piece": "By whole piece"}
MOST_ROWS = 24
"""Tables and plots show the commonest instruments, so that the page does not grow with the data."""


class Table(NamedTuple):
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Mean(NamedTuple):
    value: float
    low: float
    high: float


def mean_with_interval(rows: pd.DataFrame, column: str) -> Mean:
    """A 95% bootstrap interval. Examples of one piece are alike, so pieces are resampled, given three or more."""
    rows = rows.dropna(subset=column) if column in rows else rows.assign(**{column: np.nan})[:0]
    units = (
        rows.groupby("piece" if rows["piece"].nunique() >= 3 else EXAMPLE)[column].agg(["sum", "count"]).to_numpy(float)
    )
    if len(units) < 2:
        return Mean(rows[column].mean(), np.nan, np.nan)
    rng = np.random.default_rng(0)
    sums, counts = np.transpose([units[rng.integers(len(units), size=len(units))].sum(0) for _ in range(2000)])
    return Mean(rows[column].mean(), *np.percentile(sums / counts, [2.5, 97.5]))


def finest(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of segments, if there are any."""
    segments = scores[scores["scope"] == "segment"]
    return segments if len(segments) else scores


def commonest(scores: pd.DataFrame) -> list[str]:
    return sorted(scores["instrument"].value_counts().index[:MOST_ROWS])


def _means_by_scope(named: Mapping[str, pd.DataFrame]) -> list[list[Any]]:
    return [
        [title, name, len(rows.drop_duplicates(EXAMPLE)), *(mean_with_interval(rows, column) for column in HEADINGS)]
        for scope, title in SCOPES.items()
        for name, scores in named.items()
        if len(rows := scores[scores["scope"] == scope])
    ]


def headline(named: Mapping[str, pd.DataFrame]) -> Table:
    note = (
        "Means in dB, with 95% bootstrap intervals over pieces (over examples, if there are fewer than three pieces)."
    )
    return Table("Scores", note, ["", "Evaluation", "Examples", *HEADINGS.values()], _means_by_scope(named))


def paired_differences(named: Mapping[str, pd.DataFrame]) -> Table:
    (first, baseline), *others = ((name, scores.set_index([*EXAMPLE, "source"])) for name, scores in named.items())
    differences = {}
    for name, scores in others:
        after, before = scores.filter(HEADINGS).align(baseline.filter(HEADINGS), join="inner")
        differences[name] = (after - before).reset_index()
    note = f"Each evaluation minus {first}, in dB, on the examples that both have."
    return Table(
        "Paired differences", note, ["", "Evaluation", "Examples", *HEADINGS.values()], _means_by_scope(differences)
    )


def by_instrument(named: Mapping[str, pd.DataFrame]) -> Table:
    means = {name: finest(scores).groupby("instrument")["si_sdr_improvement"].mean() for name, scores in named.items()}
    rows = [
        [one, *(column.get(one, np.nan) for column in means.values())] for one in commonest(pd.concat(named.values()))
    ]
    return Table("By instrument", "Mean SI-SDR improvement, in dB.", ["Instrument", *named], rows)


def instrument_pairs(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean improvement of each instrument (rows) when it plays with another (columns)."""
    rows = finest(scores)[[*EXAMPLE, "source", "instrument", "si_sdr_improvement"]]
    pairs = rows.merge(rows, on=EXAMPLE, suffixes=("", "_other")).query("source != source_other")
    means = pairs.groupby(["instrument", "instrument_other"])["si_sdr_improvement"].mean().unstack()
    return means.reindex(index=commonest(rows), columns=commonest(rows))


def by_context(scores: pd.DataFrame) -> Table:
    """Table 15 of the thesis."""
    examples, rows = finest(scores), []
    for column in examples.filter(["si_sdr", "sar", "sir"]):
        for same, kind in ((True, "Same"), (False, "Different")):
            group, row = examples[examples["same_instrument"] == same], [HEADINGS[str(column)], kind]
            for flag in ("pitch_overlap", "crossover"):
                present, absent = (group.loc[group[flag] == value, column].mean() for value in (True, False))
                row += [present, absent, present - absent]
            rows.append(row)
    distinct = examples.drop_duplicates(EXAMPLE)
    note = (
        "Means in dB, as in Table 15 of Sarkar's thesis. Of {count} examples, {pitch_overlap:.0%} have a pitch "
        "overlap, {unison:.0%} are mostly in unison, {crossover:.0%} have a crossover and {same_instrument:.0%} "
        "repeat an instrument."
    ).format(count=len(distinct), **distinct[["pitch_overlap", "unison", "crossover", "same_instrument"]].mean())
    header = "", "Instruments", "Pitch overlap", "None", "Difference", "Crossover", "None", "Difference"
    return Table("By musical context", note, header, rows)


def confusion(scores: pd.DataFrame) -> Table:
    rows = [
        [
            title,
            100 * (of["swaps"] > 0).mean(),
            60 * of["swaps"].sum() / (of["end"] - of["start"]).sum(),
            of["confusion_cost"].mean(),
        ]
        for scope, title in SCOPES.items()
        if len(of := scores[scores["scope"] == scope])
    ]
    note = "The cost is the SI-SDR that parts would gain if each were followed from one output to another."
    return Table("Source confusion", note, ["", "Parts that change outputs, %", "Changes a minute", "Cost, dB"], rows)
