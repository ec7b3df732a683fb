"""Presets from conf/, and checked construction of anything that takes options."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from annotated_types import Ge, Gt, Lt, MinLen

from fednet.base.errors import FEDNetError

T = TypeVar("T")
Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
Fraction = Annotated[float, Ge(0), Lt(1)]
Choices = Annotated[list[T], MinLen(1)]
# A name, or a mapping of `name` and options.
Spec = str | Mapping[str, Any]

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def _read(file: Path) -> dict[str, Any]:
    import yaml

    return yaml.safe_load(file.read_text("utf-8"))


@cache
def presets(group: str) -> dict[str, dict[str, Any]]:
    return {file.stem: _read(file) for file in sorted((CONF / group).glob("*.yaml"))}


@cache
def defaults() -> dict[str, Any]:
    return _read(CONF / "config.yaml")


def expand(group: str, spec: Spec) -> tuple[str, dict[str, Any]]:
    """The spec's name, and its options laid over those of the preset with that name."""
    given = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    name = str(given.get("name"))
    options = presets(group).get(name, {}) | given
    options.pop("name", None)
    return name, options


def option_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if field.init]


def configure(kind: type[T], options: Mapping[str, Any], prefix: str = "") -> T:
    """Build a dataclass from a user's options, or say in one line what is wrong with them."""
    from pydantic import TypeAdapter, ValidationError

    valid = option_names(kind)
    for name in options:
        if name not in valid:
            raise FEDNetError(
                f"Unknown option {prefix}{name}. Valid: {', '.join(valid) or 'none'}."
            )
    try:
        return TypeAdapter(kind).validate_python(dict(options))
    except ValidationError as error:
        problems = error.errors()
        if not problems[0]["loc"]:
            raise FEDNetError(problems[0]["msg"].removeprefix("Value error, ")) from None
        name = str(problems[0]["loc"][0])
        expected = " or ".join(
            problem["msg"].removeprefix("Input should be ").partition(", unable")[0]
            for problem in problems
            if problem["loc"][0] == name
        )
        raise FEDNetError(
            f"Bad option {prefix}{name}={options.get(name)!r}: expected {expected}."
        ) from None
