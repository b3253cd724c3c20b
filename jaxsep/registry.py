"""Named, user-extensible sets of implementations."""

from typing import TypeVar

from jaxsep.errors import UserError, suggest

T = TypeVar("T")


class Registry(dict[str, T]):
    """A dictionary whose missing key is a `UserError` that suggests the nearest name."""

    def __init__(self, kind: str, entries: dict[str, T]) -> None:
        super().__init__(entries)
        self.kind = kind

    def __missing__(self, name: str) -> T:
        raise UserError(f"unknown {self.kind} '{name}' (your own must be registered first); {suggest(name, self)}")
