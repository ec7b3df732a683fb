"""Errors that a user can act on. Commands print these without a traceback."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


class FEDNetError(ValueError):
    """Bad input, a bad option, or something missing that the user can supply."""


class UnreadableImageError(FEDNetError):
    """One image cannot be decoded; the message is the cause."""


def choose(what: str, name: object, valid: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in valid:
        raise FEDNetError(f"Unknown {what} {name!r}. Valid: {', '.join(valid)}.")
    return valid[name]


def some(names: Iterable[object], most: int = 10) -> str:
    """The first few names, and a count of the rest."""
    remaining = iter(names)
    shown = ", ".join(map(str, islice(remaining, most)))
    rest = sum(1 for _ in remaining)
    return f"{shown} and {rest} more" if rest else shown


def with_causes(causes: Mapping[str, str]) -> str:
    return "".join(f"\n  {name}: {cause}" for name, cause in causes.items())
