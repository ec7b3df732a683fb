"""A user's choices, checked and turned into parts. Commands and Python both come through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Interval

from fednet.base.errors import FEDNetError, choose
from fednet.base.options import Fraction, Spec, configure, defaults, expand
from fednet.classifiers.registry import Panel, make_panel
from fednet.encoders.base import Encoder
from fednet.encoders.registry import expand_presets, make_encoders, obtain_weights
from fednet.ensemble.fusion import DEFAULT_FUSION, FUSIONS, Fusion
from fednet.training.finetune import FineTuning
from fednet.training.head import Head

Switch = bool | Mapping[str, Any] | None


@dataclass(kw_only=True)
class _Scalars:
    seed: Annotated[int, Interval(ge=0, lt=2**32)]
    early_exit_budget: Fraction


@dataclass
class Recipe:
    members: list[Spec]
    member_options: dict[str, Any]
    panel: Panel
    fusion: Fusion
    head: Head
    finetune: FineTuning
    seed: int
    early_exit_budget: float
    weights_dir: str | Path | None
    settings: dict[str, Any] = field(repr=False)  # the same, as plain values for the record

    def encoders(self) -> list[Encoder]:
        """New encoders with their weights at hand, cheapest first."""
        encoders = make_encoders(self.members, self.member_options)
        obtain_weights(encoders, self.weights_dir)
        self.finetune.chosen(encoders)
        return sorted(encoders, key=lambda encoder: encoder.cost)

    def frozen(self, encoders: Sequence[Encoder]) -> list[Encoder]:
        """Those that are not to be fine-tuned."""
        tuned = self.finetune.chosen(encoders)
        return [encoder for encoder in encoders if encoder not in tuned]


def make_recipe(
    *,
    ensemble: Spec | Sequence[Spec],
    classifier: Spec,
    fusion: Spec,
    head: Switch = None,
    finetune: Switch = None,
    seed: int = 0,
    early_exit_budget: float | None = None,
    weights_dir: Any = None,
) -> Recipe:
    ensemble = ensemble_options(ensemble)
    options = {k: v for k, v in ensemble.items() if k not in ("members", "fusion")}
    make_encoders(ensemble["members"], options)
    rule, rule_options = expand("fusion", fusion)
    if rule == "auto":
        rule, rule_options = expand(
            "fusion", rule_options | {"name": ensemble.get("fusion", DEFAULT_FUSION)}
        )
    budget = defaults()["early_exit_budget"] if early_exit_budget is None else early_exit_budget
    scalars = configure(_Scalars, {"seed": seed, "early_exit_budget": budget})
    kind, kind_options = expand("classifier", classifier)
    settings = {
        "ensemble": ensemble,
        "classifier": {"name": kind} | kind_options,
        "fusion": {"name": rule} | rule_options,
        "head": _switched("head", head),
        "finetune": _switched("finetune", finetune),
    }
    return Recipe(
        ensemble["members"],
        options,
        make_panel(classifier),
        configure(choose("fusion", rule, FUSIONS), rule_options, "fusion."),
        configure(Head, settings["head"], "head."),
        configure(FineTuning, settings["finetune"], "finetune."),
        scalars.seed,
        scalars.early_exit_budget,
        weights_dir,
        settings | vars(scalars),
    )


def ensemble_options(ensemble: Spec | Sequence[Spec]) -> dict[str, Any]:
    """A preset, an encoder, a list of either, or a mapping, as a mapping with `members`."""
    if isinstance(ensemble, Mapping) and "members" in ensemble:
        options = dict(ensemble)
    elif isinstance(ensemble, str | Mapping):
        name, options = expand("ensemble", ensemble)
        options.setdefault("members", [name])
    else:
        options = {"members": ensemble}
    listed = options["members"]
    if isinstance(listed, str) or not isinstance(listed, Sequence) or not listed:
        raise FEDNetError(f"An ensemble is a preset or a list of encoders, not {listed!r}.")
    return options | {"members": expand_presets(listed)}


def _switched(section: str, value: Switch) -> dict[str, Any]:
    """conf/config.yaml's section under a bool, or under options, which also switch it on."""
    base = defaults()[section]
    if value is None:
        return dict(base)
    if isinstance(value, Mapping):
        return base | {"enabled": base["enabled"] or True} | dict(value)
    return base | {"enabled": value}
