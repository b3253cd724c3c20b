"""The range of audio that jaxsep accepts."""

from typing import Annotated

from pydantic import Field

from jaxsep.errors import UserError
from jaxsep.schema import Count

MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1_000, 768_000

SampleRate = Annotated[Count, Field(ge=MIN_RATE, le=MAX_RATE)]
Segment = Annotated[Count, Field(ge=64, le=2**24)]


def check_format(what: object, sample_rate: float, channels: int) -> None:
    if not MIN_RATE <= sample_rate <= MAX_RATE:
        raise UserError(f"{what}: a sample rate of {sample_rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise UserError(f"{what}: {channels} channels, but audio is (time, channel) with 1 to {MAX_CHANNELS}")
