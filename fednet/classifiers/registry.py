"""Classifiers by name."""

from dataclasses import dataclass
from typing import NamedTuple

from fednet.base.errors import choose
from fednet.base.options import Choices, Count, Spec, configure, expand
from fednet.classifiers.base import Classifier
from fednet.classifiers.knn import KNN
from fednet.classifiers.logistic import Logistic
from fednet.classifiers.mlp import MLP
from fednet.classifiers.svm import SVM
from fednet.classifiers.tree import DecisionTree

CLASSIFIERS: dict[str, type[Classifier]] = {
    kind.name: kind for kind in (SVM, MLP, KNN, DecisionTree, Logistic)
}


def register_classifier(kind: type[Classifier]) -> type[Classifier]:
    """A class decorator that makes `kind.name` a valid classifier."""
    CLASSIFIERS[kind.name] = kind
    return kind


@dataclass(kw_only=True)
class Diverse:
    kinds: Choices[str | dict]
    per_member: Count


class Panel(NamedTuple):
    """The kinds to try on every member, and how many of the best it keeps."""

    kinds: list[Classifier]
    per_member: int


def make_classifier(spec: Spec) -> Classifier:
    name, options = expand("classifier", spec)
    return configure(choose("classifier", name, CLASSIFIERS), options, "classifier.")


def make_panel(spec: Spec) -> Panel:
    name, options = expand("classifier", spec)
    if choose("classifier", name, CLASSIFIERS | {"diverse": Diverse}) is not Diverse:
        return Panel([make_classifier(spec)], 1)
    diverse = configure(Diverse, options, "classifier.")
    return Panel([make_classifier(kind) for kind in diverse.kinds], diverse.per_member)
