"""The ensembles to score, and their audio."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxsep.data.dataset import Dataset, Piece
from jaxsep.data.index import Recording
from jaxsep.data.segments import Ensemble, ensembles
from jaxsep.errors import UserError
from jaxsep.evaluation.bss import Stems

log = logging.getLogger(__name__)

_STEM_NAMES = {"vocals", "accompaniment", "drums", "bass", "other"}


@dataclass(frozen=True, eq=False)
class Take:
    """A whole ensemble at its own sample rate."""

    ensemble: Ensemble
    rate: int
    references: Stems
    mixture: Float[np.ndarray, "channel time"]

    @property
    def parts(self) -> list[str]:
        return [part.name for part in self.ensemble.sources]


def read_take(dataset: Dataset, ensemble: Ensemble, mono: bool) -> Take:
    """The mixture is the data set's own if it has one of just these parts, and otherwise their sum."""
    piece, recordings = ensemble.piece, [part.main for part in ensemble.sources + ensemble.others]
    rate, channels = (
        max(r.sample_rate for r in recordings),
        1 if mono else max(r.channels for r in recordings),
    )
    length = max(1, round(max(r.seconds for r in recordings) * rate))

    def read(recording: Recording) -> np.ndarray:
        return dataset.read(recording, 0, rate, length, channels).T

    parts = np.stack([read(recording) for recording in recordings])
    mixture = read(piece.mixture) if piece.mixture and len(parts) == len(piece.parts) else parts.sum(0)
    return Take(ensemble, rate, parts[: len(ensemble.sources)], mixture)


def choose_ensembles(pieces: Sequence[Piece], sources: int | None, stems: Sequence[str] | None) -> list[Ensemble]:
    """Without a number of `sources` or named `stems`, a song gives its stems, and any other piece all its parts."""
    chosen: list[Ensemble] = []
    for piece in pieces:
        if piece.tags is not None:
            raise UserError(f"{piece.name} has tags but no stems, so there is nothing to score against")
        names = [part.name for part in piece.parts]
        is_song = not sources and len(_STEM_NAMES.intersection(map(str.casefold, names))) > 1
        chosen += ensembles([piece], sources, stems or (names if is_song else None))
    wanted = f"the stems {', '.join(stems)}" if stems else f"{sources} parts or more"
    if not chosen:
        raise UserError(f"no piece has {wanted}, so there is nothing to score")
    if left_out := len(pieces) - len({ensemble.piece.name for ensemble in chosen}):
        log.warning("%d of %d pieces do not have %s, and are left out", left_out, len(pieces), wanted)
    return chosen
