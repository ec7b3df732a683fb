"""FEDNet as a scikit-learn estimator."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fednet.base.devices import resolve_device
from fednet.base.errors import FEDNetError
from fednet.base.folders import user_path
from fednet.base.options import Spec
from fednet.data.samples import causes_by_name, identify, unreadable_message
from fednet.ensemble.fit import fit_model
from fednet.ensemble.model import Model
from fednet.ensemble.recipe import Switch, make_recipe
from fednet.ensemble.saving import load_model, save_model
from fednet.training.cluster import Cluster


class FEDNet(ClassifierMixin, BaseEstimator):
    """An ensemble classifier over paths, PIL images or arrays (H×W, or H×W×3 in RGB order).

    The parameters are those of `train.py`. Each of `ensemble`, `classifier` and `fusion` is a
    name, or a mapping of `name` and options; `ensemble` may also be a list of encoders. `head`
    and `finetune` are a bool or a mapping of options. With `early_exit`, an image stops once the
    members so far are sure enough.

    After `fit`, `classes_` holds the labels and `left_out_` maps unreadable images to causes.
    """

    def __init__(
        self,
        ensemble: Spec | Sequence[Spec] = "modern",
        classifier: Spec = "svm",
        fusion: Spec = "auto",
        *,
        head: Switch = None,
        finetune: Switch = None,
        early_exit: bool = False,
        early_exit_budget: float | None = None,
        seed: int = 0,
        device: str = "auto",
        weights_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self.ensemble = ensemble
        self.classifier = classifier
        self.fusion = fusion
        self.head = head
        self.finetune = finetune
        self.early_exit = early_exit
        self.early_exit_budget = early_exit_budget
        self.seed = seed
        self.device = device
        self.weights_dir = weights_dir

    def fit(self, X: Iterable[Any], y: Any) -> Self:
        choices = self.get_params(deep=False)
        del choices["early_exit"], choices["device"]
        recipe, device = make_recipe(**choices), resolve_device(self.device)
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        samples = identify(X)
        if len(samples) != len(labels):
            raise FEDNetError(f"Got {len(samples)} images and {len(labels)} labels.")
        plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
        return self._adopt(
            fit_model(samples, plain, recipe, recipe.encoders(), Cluster(device)).model
        )

    def predict_proba(self, X: Iterable[Any]) -> np.ndarray:
        """Calibrated probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        samples = identify(X)
        result = self.model_.predict(
            samples, resolve_device(self.device), early_exit=self.early_exit
        )
        if result.failures:
            causes = causes_by_name(samples, result.failures)
            raise FEDNetError(unreadable_message(causes, len(samples)))
        probabilities = result.probabilities.astype(np.float64)
        return probabilities / probabilities.sum(1, keepdims=True)

    def predict(self, X: Iterable[Any]) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def confidence_for(self, precision: float) -> float:
        """The confidence at and above which held-out answers were right this often."""
        check_is_fitted(self)
        return self.model_.confidence_for(precision, early_exit=self.early_exit)

    def save(self, folder: str | os.PathLike[str], *, with_backbones: bool = False) -> None:
        """`with_backbones` adds their weights, so that the model never needs the network."""
        check_is_fitted(self)
        save_model(self.model_, user_path(folder), with_backbones=with_backbones)

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], *, early_exit: bool = False, device: str = "auto"
    ) -> Self:
        """Open a model saved by `save` or by `train.py`."""
        model = load_model(user_path(folder))
        return cls(**model.record["settings"], early_exit=early_exit, device=device)._adopt(model)

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = np.array(model.classes)
        self.left_out_ = model.record["left_out"]
        return self
