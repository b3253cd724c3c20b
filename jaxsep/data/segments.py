"""The thesis' examples: each combination of parts of a piece, wherever they play together."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from jaxtyping import Float

from jaxsep.data import activity
from jaxsep.data.dataset import Part, Piece
from jaxsep.data.index import Recording
from jaxsep.errors import UserError

MAX_COMBINATIONS = 10_000


@dataclass(frozen=True, eq=False, slots=True)
class Ensemble:
    """Parts of one piece that are mixed, and then separated."""

    piece: Piece
    sources: tuple[Part, ...]
    others: tuple[Part, ...] = ()
    """Parts that are in the mixture but are not targets."""
    named: bool = False

    def playing(self, starts: np.ndarray, seconds: float) -> Float[np.ndarray, " segment"]:
        """The share of each segment in which all sources play or, for named stems, the busiest does."""
        seconds, parts = min(seconds, self.piece.seconds), [part.main.activity for part in self.sources]
        groups = [[part] for part in parts] if self.named else [parts]
        return np.max([activity.together(group, starts, seconds) for group in groups], 0)

    def segment_starts(self, seconds: float, threshold: float) -> Float[np.ndarray, " segment"]:
        """Back-to-back segments with enough activity. A piece shorter than a segment is one segment."""
        starts = np.arange(max(1, int(self.piece.seconds / seconds + 1e-6))) * seconds
        return starts[self.playing(starts, seconds) > threshold]


def _stems(piece: Piece, stems: Sequence[str]) -> dict[str, Part]:
    """The parts by casefolded name. A stem named "other" or "accompaniment" takes in all that are not stems."""
    parts, wanted = {part.name.casefold(): part for part in piece.parts}, set(map(str.casefold, stems))
    if remainder := next((name for name in ("other", "accompaniment") if name in wanted), None):
        rest = [parts.pop(name).main for name in list(parts) if name == remainder or name not in wanted]
        parts |= {remainder: Part(remainder, remainder, (Recording.sum_of(rest),))} if rest else {}
    return parts


def ensembles(pieces: Sequence[Piece], sources: int | None, stems: Sequence[str] | None = None) -> Iterator[Ensemble]:
    """Each piece's named `stems`, or each combination of `sources` of its parts (of all, if that is None)."""
    for piece in pieces:
        if piece.tags is not None:
            yield Ensemble(piece, piece.parts, named=True)
            continue
        if stems:
            by_name = _stems(piece, stems)
            if all(stem.casefold() in by_name for stem in stems):
                named = tuple(by_name.pop(stem.casefold()) for stem in stems)
                yield Ensemble(piece, named, tuple(by_name.values()), named=True)
            continue
        size = sources or len(piece.parts)
        if math.comb(len(piece.parts), size) > MAX_COMBINATIONS:
            raise UserError(
                f"{piece.name} has over {MAX_COMBINATIONS} combinations of {size} parts; filter its instruments"
            )
        yield from (Ensemble(piece, chosen) for chosen in combinations(piece.parts, size))


class Segments(Sequence[tuple[Ensemble, float]]):
    """Every segment of every ensemble, with its start in seconds."""

    def __init__(self, of: Iterable[Ensemble], seconds: float, threshold: float) -> None:
        self.ensembles, self.seconds, self.threshold = list(of), seconds, threshold
        starts = [ensemble.segment_starts(seconds, threshold) for ensemble in self.ensembles]
        self._owners = np.repeat(np.arange(len(starts), dtype=np.int32), np.fromiter(map(len, starts), int))
        self._starts = np.concatenate([np.zeros(0), *starts])

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> tuple[Ensemble, float]:  # type: ignore[override]
        return self.ensembles[self._owners[index]], float(self._starts[index])
