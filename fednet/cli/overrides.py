"""From arguments as people type them to overrides that Hydra accepts."""

import re
from collections.abc import Sequence
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from fednet.base.errors import FEDNetError, choose
from fednet.base.folders import user_path
from fednet.base.options import defaults, presets
from fednet.classifiers.registry import CLASSIFIERS
from fednet.ensemble.fusion import FUSIONS

PATHS = (
    "dataset.root",
    "dataset.file",
    "dataset.lists",
    "output",
    "model",
    "weights_dir",
    "hydra.sweep.dir",
)
GROUPS = ("dataset", "ensemble", "classifier", "fusion", "experiment")
SWITCHES = ("head", "finetune")
_FLAGS_WITH_VALUES = (
    "-c",
    "--cfg",
    "-p",
    "--package",
    "-cd",
    "--config-dir",
    "-cn",
    "--config-name",
    "-cp",
    "--config-path",
    "-i",
    "--info",
)
_FLAGS = ("-m", "--multirun", "--resolve", "--hydra-help", *_FLAGS_WITH_VALUES)


def quoted(text: str) -> str:
    """Any text as a Hydra value that is neither parsed nor interpolated."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(escaped, Quote.double).with_quotes()


def typed_path(value: str) -> str:
    """The path in an argument, which the user may have quoted for Hydra already."""
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return _parse(f"path={value}").value()
    return value


def translate(arguments: Sequence[str], *, sweep: bool) -> list[str]:
    """Hydra's flags, followed by the overrides."""
    flags, overrides = [], []
    own_configs = any(
        a.split("=")[0] in ("-cd", "--config-dir", "-cp", "--config-path") for a in arguments
    )
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith("-"):
            overrides.append(_override(argument, sweep, own_configs))
            continue
        choose("flag", argument.split("=")[0], dict.fromkeys(_FLAGS))
        flags += [argument, *([next(remaining, "all")] if argument in _FLAGS_WITH_VALUES else [])]
    keys = {override.partition("=")[0].lstrip("+") for override in overrides}
    if "finetune.enabled" not in keys and any(key.startswith("finetune.") for key in keys):
        overrides.append("finetune.enabled=true")  # as options do in Python
    return flags + overrides


def _override(argument: str, sweep: bool, own_configs: bool) -> str:
    key, equals, value = argument.partition("=")
    if argument.startswith("~"):
        return argument
    name = key.lstrip("+")
    if not equals:
        raise FEDNetError(f"Expected option=value, such as dataset.root=DIR, but got {argument!r}.")
    section = re.split(r"[./]", name)[0]
    choose("option", section, dict.fromkeys([*GROUPS, *list(defaults())[1:]]))
    if name in PATHS and value != "null":
        parts = value.split(",")
        several = sweep and all(user_path(part).exists() for part in parts)
        value = ",".join(map(quoted, parts if several else [typed_path(value)]))
    elif name in GROUPS:
        key = name
        value = ",".join(
            _group_choice(name, choice, own_configs) for choice in _choices(argument, sweep)
        )
    elif name in SWITCHES:
        key = f"{name}.enabled"
    # Options inside a section are checked where they are used, which can name the valid ones.
    return f"++{name}={value}" if "." in name and section != "hydra" else f"{key}={value}"


def _parse(argument: str) -> Any:
    return OverridesParser.create().parse_override(argument)


def _choices(argument: str, sweep: bool) -> list[Any]:
    override = _parse(argument)
    if not override.is_sweep_override():
        return [override.value()]
    if not sweep:
        raise FEDNetError(f"{argument} names several values. Add -m to sweep over them.")
    return [_parse(f"choice={text}").value() for text in override.sweep_string_iterator()]


def _group_choice(group: str, choice: Any, own_configs: bool) -> str:
    """The name of a config. Lists, single encoders and registered parts are given one here."""
    if choice is None and group == "experiment":
        return "null"
    if isinstance(choice, str) and (choice in presets(group) or own_configs):
        return choice
    if group == "ensemble":
        members = choice if isinstance(choice, list) else [choice]
        text = yaml.safe_dump(members, default_flow_style=True, sort_keys=False)
        name, node = (
            re.sub(r"[^A-Za-z0-9_@]+", "-", text).strip("-") or "empty",
            {"members": members},
        )
    else:
        registered: Any = {"classifier": CLASSIFIERS, "fusion": FUSIONS}.get(group, {})
        choose(group, choice, presets(group) | registered)
        name, node = choice, {"name": choice}
    ConfigStore.instance().store(name, node, group)
    return name
