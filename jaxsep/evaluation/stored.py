"""An evaluation folder, with the way back to its audio."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from jaxsep.data.dataset import Dataset, Piece, open_dataset
from jaxsep.data.segments import Ensemble, ensembles
from jaxsep.data.selection import Selection
from jaxsep.errors import UserError
from jaxsep.evaluation import context, tables
from jaxsep.evaluation.pitch_tracks import Pitches, excerpt, pitch_track
from jaxsep.evaluation.systems import Contestant, System
from jaxsep.progress import Progress


@dataclass(eq=False)
class Evaluation:
    folder: Path
    summary: dict[str, Any]
    scores: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(folder, tables.read_summary(folder), tables.read_scores(folder))

    @property
    def of_stems(self) -> bool:
        """Whether named stems were scored. They are not single lines, so they have no pitch analysis."""
        return "swaps" not in self.scores

    @cached_property
    def dataset(self) -> Dataset:
        dataset = open_dataset(self.summary["data"], Selection.parse(self.summary["selection"]))
        if dataset.fingerprint() != self.summary["data_fingerprint"]:
            raise UserError(f"{dataset.root} has changed since {self.folder} was scored; run `jaxsep eval` again")
        return dataset

    @cached_property
    def system(self) -> System:
        if self.summary["system"] is None:
            raise UserError(f"{self.folder} scored a Separator object; give `evaluate` the model's path")
        contestant = Contestant.parse(self.summary["system"])
        return contestant.system(contestant.separator(), self.scores["piece"].nunique() == 1)

    @cached_property
    def _pieces(self) -> dict[str, Piece]:
        return {piece.name: piece for piece in self.dataset.pieces}

    def ensemble(self, rows: pd.DataFrame) -> Ensemble:
        """The ensemble of one example's rows."""
        piece, names = self._pieces[rows["piece"].iloc[0]], list(rows["source"])
        if self.of_stems:
            return next(ensembles([piece], None, names))
        return Ensemble(piece, tuple(part for part in piece.parts if part.name in names))

    def pitches(self, rows: pd.DataFrame) -> Pitches:
        tracks = [pitch_track(self.dataset, part.main) for part in self.ensemble(rows).sources]
        return excerpt(tracks, rows["start"].iloc[0], rows["end"].iloc[0])

    def analyse(self, progress: Progress) -> None:
        """Add each example's musical context to `scores.csv`, unless it is there."""
        if self.of_stems or set(context.COLUMNS) <= set(self.scores):
            return
        examples = self.scores.groupby(tables.EXAMPLE, sort=False)
        described: dict[int, Any] = {}
        for done, (_, rows) in enumerate(examples, 1):
            described |= dict.fromkeys(rows.index, context.describe(self.pitches(rows), list(rows["instrument"])))
            progress("Tracking pitch", done, len(examples))
        self.scores[list(context.COLUMNS)] = pd.DataFrame.from_dict(described, orient="index")
        tables.write_scores(self.scores, self.folder)
