"""A run's settings."""

import inspect
from typing import Annotated, Self

import pydantic
from pydantic import BeforeValidator, Field

from jaxsep.data.config import DataConfig
from jaxsep.data.corpus import Corpus, open_corpus
from jaxsep.losses import LOSSES, LossConfig
from jaxsep.models import MODELS, AnyModelConfig
from jaxsep.nn.plan import Execution
from jaxsep.progress import Progress, quiet
from jaxsep.schema import Count, Natural, Section
from jaxsep.training.optimizer import OptimizerConfig


class TrainConfig(Section):
    steps: Count = 100_000
    batch_size: Count = 8
    """Examples in one update, over all devices."""
    accumulate: Count = 1
    """Each device takes its share of the batch in this many passes."""
    log_every: Count = 50
    checkpoint_every: Count = 500
    keep: Count = 2
    """How many of the latest checkpoints are kept, beside the best."""
    validate_every: Count = 2000
    patience: Count | None = 10
    """Stop after this many validations without a new best."""
    max_skipped: Count = 10
    """Stop after this many steps in a row with a non-finite loss or gradient."""
    init_from: Annotated[str, BeforeValidator(str)] | None = None
    """A MODEL to fine-tune."""
    deterministic: bool = False
    """Make a GPU repeat its results bit for bit, as a CPU does, at some cost in speed."""


class Config(Section):
    seed: Annotated[Natural, Field(lt=2**32)] = 0
    model: AnyModelConfig
    data: DataConfig = DataConfig()
    loss: LossConfig = LossConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    train: TrainConfig = TrainConfig()
    execution: Execution = Execution()

    @property
    def pit(self) -> bool:
        return not self.data.stems if self.loss.pit is None else self.loss.pit

    @property
    def weak(self) -> bool:
        """Whether the model learns from tags, and never sees a stem."""
        return self.loss.name == "tags"

    def corpus(self, progress: Progress = quiet) -> Corpus:
        return open_corpus(self.data, self.model.sources, self.model.channels, self.pit, self.weak, progress)

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.data.stems and len(self.data.stems) != self.model.sources:
            raise ValueError(f"data.stems names {len(self.data.stems)} stems; set model.sources to that")
        if getattr(self.model, "sample_rate", self.data.sample_rate) != self.data.sample_rate:
            raise ValueError("model.sample_rate and data.sample_rate differ; set both")
        if self.weak:
            if self.pit or not hasattr(MODELS[self.model.name], "tags"):
                raise ValueError("the tags loss needs data.stems, no PIT, and a model that gives tags, such as tagger")
            return self
        try:
            inspect.signature(LOSSES[self.loss.name]).bind(None, None, None, **self.loss.options)
        except TypeError as error:
            raise ValueError(f"loss.options: {self.loss.name} {error}") from None
        return self
