"""What every classifier offers. It holds only options; what it learns is a dict of arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fednet.base.arrays import Arrays, Tensor

ROWS_PER_BLOCK = 2048


class Problem(NamedTuple):
    rows: np.ndarray  # float32, centred, of unit length
    labels: np.ndarray  # 0…C-1, each at least once
    seed: int = 0
    device: str = "cpu"

    @property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(kw_only=True)
class Classifier(ABC):
    """The dataclass fields are the user's options."""

    name: ClassVar[str]
    # What scores are multiplied by when no image can be held out to calibrate them.
    default_sharpness: ClassVar[float] = 1.0
    # Whether `scores` also takes torch tensors, which lets it run on a GPU and be exported.
    takes_tensors: ClassVar[bool] = False

    def candidates(self) -> Sequence[Any]:
        """JSON-like settings to choose from on held-out folds. The first serves if none can be."""
        return [None]

    @abstractmethod
    def fit(self, problem: Problem, setting: Any) -> Arrays: ...

    def fit_each(self, problem: Problem, settings: Sequence[Any]) -> Iterator[Arrays]:
        """Overridden where settings can share work."""
        return (self.fit(problem, setting) for setting in settings)

    @abstractmethod
    def scores(self, state: Arrays, rows: Tensor) -> Tensor:
        """Rows × classes, higher for likelier: like logits, on any scale."""

    def score_rows(self, state: Arrays, rows: np.ndarray, device: str) -> np.ndarray:
        """`scores` in blocks of bounded memory, on the device."""
        blocks = [rows[at : at + ROWS_PER_BLOCK] for at in range(0, len(rows), ROWS_PER_BLOCK)]
        if not (device.startswith("cuda") and self.takes_tensors):
            return np.concatenate([self.scores(state, block) for block in blocks], dtype=np.float32)
        import torch

        tensors = {name: torch.tensor(array, device=device) for name, array in state.items()}
        scores = [self.scores(tensors, torch.tensor(block, device=device)) for block in blocks]
        return torch.cat(scores).float().cpu().numpy()


def as_candidates(option: Any) -> list[Any]:
    """An option is one value, or a list to choose from."""
    return option if isinstance(option, list) else [option]
