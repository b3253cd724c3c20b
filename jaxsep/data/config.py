"""The `data` section of a config."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from jaxsep.data.limits import SampleRate, Segment
from jaxsep.data.selection import Selection, Splits
from jaxsep.schema import Names, Natural, Section, Share


class Augmentation(Section):
    """The defaults are those of the code behind Sarkar's thesis."""

    gain: Share = 0.5
    """The chance that a source's gain is drawn from `gain_db`."""
    gain_db: tuple[float, float] = (-15.0, 5.0)
    amplitude: tuple[float, float] = (1.0, 1.0)
    """The range of a further, linear gain for every source."""
    swap_channels: Share = 0.0
    """The chance that a source's left and right change places."""
    pitch: Share = 0.5
    """The chance of a pitch shift of up to `semitones`."""
    semitones: Annotated[float, Field(ge=0, le=12)] = 2.0
    pitch_per_source: bool = False
    """Whether each source draws its own shift, with its timing kept, or all change speed together."""
    shuffle: bool = True
    """Whether the order of sources is random. Only under PIT."""
    microphones: bool = True
    """Whether each source draws one of its renders."""
    random_mix: Share = 0.0
    """The share of mixtures whose sources come from different pieces."""
    absent: Share = 0.0
    """The chance that a source is left out, and its target is silence. One always stays."""
    jitter: bool = True
    """Whether a segment moves by up to half its length, if enough activity remains."""


class Supplement(Selection):
    """More training data, beside `data.path`."""

    path: Annotated[str, BeforeValidator(str)]
    weight: Share
    """The share of examples that draw on it."""
    solos: bool = False
    """Whether each file is a recording of its own, which takes the place of one source of an example."""
    split: Splits = Splits(validation_share=0, test_share=0)


class DataConfig(Selection):
    path: Annotated[str, BeforeValidator(str)] | None = None
    sample_rate: SampleRate = 44_100
    segment: Segment = 131_072
    """The length of an example, in samples."""
    stems: Names | None = None
    """Parts to separate by name. Without them, every combination of `model.sources` parts is used."""
    min_activity: Share | None = None
    """By default 0.4 for up to two sources and 0.1 for more."""
    also: tuple[Supplement, ...] = ()
    augment: Augmentation = Augmentation()
    workers: Natural | None = None
    """Processes that prepare batches. By default none on a CPU, and up to 16 beside an accelerator."""

    @property
    def seconds(self) -> float:
        return self.segment / self.sample_rate

    @model_validator(mode="after")
    def _weights_are_shares(self) -> Self:
        if sum(supplement.weight for supplement in self.also) > 1:
            raise ValueError("the weights in `also` are shares of all examples; make them add up to 1 or less")
        return self
