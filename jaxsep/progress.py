"""How long jobs tell their caller how far they are."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, task: str, done: float, total: float, note: str = "") -> None: ...


def quiet(task: str, done: float, total: float, note: str = "") -> None:
    """The `Progress` that shows nothing."""
