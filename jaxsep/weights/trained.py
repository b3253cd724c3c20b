"""A trained model: its variables, and all that is needed to use them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Self

import pydantic
from pydantic import Field

from jaxsep.data.limits import SampleRate, Segment
from jaxsep.models import AnyModelConfig, build
from jaxsep.models.base import Variables, variable_shapes
from jaxsep.nn.plan import PLANS
from jaxsep.schema import Section

StemName = Annotated[str, Field(pattern=r"^\w[\w +-]*$", max_length=100)]
"""Stems are written to files of their names, so a name is never a path."""


class Description(Section):
    model: AnyModelConfig
    sample_rate: SampleRate
    segment: Segment
    """The length of a training example in samples, and so of a chunk when separating."""
    stems: tuple[StemName, ...] | None = None
    """The outputs' names. Without them, the outputs come in no particular order."""
    residual: bool = False
    """Whether a mixture holds more than the model's sources."""
    compositions: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For each split of the training data, the `digest` of each composition in it."""

    @pydantic.model_validator(mode="after")
    def _one_name_each(self) -> Self:
        names = self.outputs
        if not len(names) == len(set(map(str.casefold, names))) == self.model.sources + self.residual:
            raise ValueError(f"the stems {list(names)} are not {self.model.sources} different names")
        return self

    @property
    def seconds(self) -> float:
        return self.segment / self.sample_rate

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the stems that separation gives."""
        sources = self.stems or tuple(f"source{number + 1}" for number in range(self.model.sources))
        return (*sources, "residual") if self.residual else sources

    def variable_shapes(self) -> Variables:
        return variable_shapes(build(self.model, PLANS["cpu"]))

    def among(self, split: str, compositions: Iterable[str]) -> set[str]:
        """Those of `compositions` that were in one split of the training data."""
        digests = set(self.compositions.get(split, ()))
        return {name for name in compositions if digest(name) in digests}


def digest(composition: str) -> str:
    """A name that can be recognised but not read, so that shared weights do not list private recordings."""
    return hashlib.sha256(composition.encode(errors="replace")).hexdigest()[:12]


@dataclass(frozen=True)
class TrainedModel:
    description: Description
    variables: Variables
