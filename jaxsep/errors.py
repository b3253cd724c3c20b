"""The exception for mistakes that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class UserError(Exception):
    """A mistake in a file, folder, setting or argument. The message is one line: the cause and the fix."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else some choices."""
    choices = sorted(set(known))
    if nearest := get_close_matches(name, choices, n=1):
        return f"did you mean '{nearest[0]}'?"
    return f"choose from {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}"


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that only one of jaxsep's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(f'{purpose} needs the {extra} extra: pip install ".[{extra}]"') from error
