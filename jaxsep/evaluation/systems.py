"""What can be scored: a model, an oracle, or another tool's files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol, Self

import numpy as np
from pydantic import model_validator

from jaxsep.data import audio
from jaxsep.data.segments import Ensemble
from jaxsep.errors import UserError
from jaxsep.evaluation.bss import Stems
from jaxsep.evaluation.oracles import Oracle, oracle_stems
from jaxsep.evaluation.takes import Take
from jaxsep.inference.separator import Separator, load
from jaxsep.models.base import Wiener
from jaxsep.schema import Names, Section
from jaxsep.storage import locate
from jaxsep.weights.loading import bundled_models

_DERIVED = "mix", "mixture", "residual", "accompaniment"


@dataclass(frozen=True, eq=False)
class Estimates:
    names: Sequence[str]
    stems: Stems
    ordered: bool
    """Whether each stands in the place of its reference. If not, the best assignment is sought."""


class System(Protocol):
    def __call__(self, take: Take) -> Estimates: ...


@dataclass(frozen=True)
class ModelSystem:
    separator: Separator

    def __call__(self, take: Take) -> Estimates:
        stems, description = self.separator.separate(take.mixture.T, take.rate), self.separator.description
        names = description.outputs[: description.model.sources]
        return Estimates(names, np.stack([stems[name].T for name in names]), ordered=bool(description.stems))


@dataclass(frozen=True)
class OracleSystem:
    kind: Oracle

    def __call__(self, take: Take) -> Estimates:
        sources = take.references
        if take.ensemble.others:
            sources = np.concatenate([sources, [take.mixture - sources.sum(0)]])
        return Estimates(
            take.parts, np.asarray(oracle_stems(self.kind, sources, take.mixture))[: len(take.parts)], True
        )


@dataclass(frozen=True)
class FolderSystem:
    """Another tool's output, as <piece>/<stem>.<any audio type>. Stems named like the parts are paired by name."""

    root: Path
    one_piece: bool
    """If there is only one piece, its stems may lie in the root, or under the name of its mixture."""

    def files(self, ensemble: Ensemble) -> tuple[list[Path], bool]:
        """The estimates, and whether they are in the order of the parts."""
        piece = ensemble.piece
        names = [piece.name, PurePosixPath(piece.name).name]
        if piece.mixture and (self.one_piece or not re.fullmatch("mix(ture)?", PurePosixPath(piece.mixture.file).stem)):
            names.append(PurePosixPath(piece.mixture.file).stem)
        for folder in (self.root / name for name in names + [""] * self.one_piece):
            found = {f.stem.casefold(): f for f in sorted(folder.glob("[!.]*")) if f.suffix.lower() in audio.SUFFIXES}
            own = [(part.name.casefold(), PurePosixPath(part.main.file).stem.casefold()) for part in ensemble.sources]
            if len(named := [file for name, stem in own if (file := found.get(name) or found.get(stem))]) == len(own):
                return named, True
            if stems := [file for name, file in found.items() if name not in _DERIVED]:
                if ensemble.named or len(stems) < len(own):
                    wanted = ", ".join(part.name for part in ensemble.sources)
                    raise UserError(f"{folder} lacks an estimate of one of {wanted}; add it, or choose with --stems")
                return stems, False
        raise UserError(f"{self.root / piece.name} holds no estimates; add them, or leave the piece out with --exclude")

    def __call__(self, take: Take) -> Estimates:
        (files, ordered), (channels, length), stems = self.files(take.ensemble), take.mixture.shape, []
        for file in files:
            samples, rate = audio.read(file)
            if abs(len(samples) / rate - length / take.rate) > 1:
                raise UserError(
                    f"{file} lasts {len(samples) / rate:.1f} s, but its piece lasts {length / take.rate:.1f} s"
                )
            stems.append(audio.resample(audio.with_channels(samples, channels), rate, take.rate, length).T)
        return Estimates([file.stem for file in files], np.stack(stems), ordered)


class Contestant(Section):
    """A system by name, as `summary.json` records it. With no models, estimates or oracle, the bundled duet."""

    models: Names = ()
    weights: tuple[float, ...] | None = None
    wiener: Wiener | None = None
    estimates: str | None = None
    oracle: Oracle | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.models or self.weights or self.wiener) + bool(self.estimates) + bool(self.oracle) > 1:
            raise ValueError("give only one of a model (with its filter or blend), a folder of estimates and an oracle")
        return self

    def anchored(self) -> Self:
        """The same, named so that it is found from any folder."""
        models = [name if name in bundled_models() else str(locate(name)) for name in self.models]
        return self.replace(models=models, estimates=self.estimates and str(locate(self.estimates)))

    def separator(self) -> Separator | None:
        return None if self.estimates or self.oracle else load(*self.models, weights=self.weights, wiener=self.wiener)

    def system(self, separator: Separator | None, one_piece: bool) -> System:
        if separator:
            return ModelSystem(separator)
        return OracleSystem(self.oracle) if self.oracle else FolderSystem(Path(self.estimates or ""), one_piece)
