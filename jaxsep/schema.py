"""Frozen, validated settings, and their errors in a user's words."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic
from pydantic import BeforeValidator, Field

from jaxsep.errors import UserError, suggest


def _scientific(value: Any) -> Any:
    """Let a whole number be written as 1e5."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+e\+?\d+", value, re.I) else value


Count = Annotated[int, BeforeValidator(_scientific), Field(gt=0)]
Natural = Annotated[int, BeforeValidator(_scientific), Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class Section(pydantic.BaseModel):
    """A group of settings: immutable, hashable, and strict about its keys."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggest(str(key), cls.model_fields)}")
        return values

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate plain data, reporting the first mistake as a `UserError`."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as invalid:
            error = invalid.errors()[0]
            message = error["msg"].removeprefix("Value error, ")
            if error["type"] not in ("value_error", "missing"):
                message += f", not {error['input']!r:.60}"
            where = ".".join(map(str, error["loc"]))
            raise UserError(f"{where}: {message}" if where else message) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some settings changed."""
        return self.parse(dict(self) | changes)
