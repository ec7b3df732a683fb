"""A fitted ensemble, and prediction with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fednet.base.arrays import Arrays, Tensor, log_softmax, namespace
from fednet.data.samples import Sample
from fednet.encoders.extract import extract
from fednet.ensemble.abstention import confidence_for
from fednet.ensemble.early_exit import NEVER, exit_stages
from fednet.ensemble.fusion import Fusion
from fednet.ensemble.member import Member, Voter

IMAGES_IN_MEMORY, VALUES_IN_MEMORY = 8192, 2**25
CLOSE_CALL = 2.0  # the ratio between the two highest probabilities


@dataclass
class Stage:
    """The fusion of what is known once one more member has run."""

    voters: list[str]
    state: Arrays
    sharpness: float
    threshold: float = NEVER


@dataclass
class Prediction:
    """An unreadable image has a cause in `failures`, and zeros for probabilities."""

    probabilities: np.ndarray
    last_member: np.ndarray
    failures: dict[int, str] = field(default_factory=dict)
    votes: dict[str, np.ndarray] = field(default_factory=dict)  # log-probabilities, if kept


@dataclass
class Model:
    classes: list[Any]
    members: list[Member]  # cheapest first
    voters: list[Voter]
    fusion: Fusion
    stages: list[Stage]  # one a member
    held_out: Arrays  # confidence and rightness on held-out images, in full and with early exit
    record: dict[str, Any]  # how it was made

    def fuse(self, stage: Stage, votes: Mapping[str, Tensor]) -> Tensor:
        """Probabilities."""
        xp = namespace(votes[stage.voters[0]])
        scores = self.fusion.scores(stage.state, xp.stack([votes[name] for name in stage.voters]))
        return xp.exp(log_softmax(stage.sharpness * scores))

    def vote(
        self, features: Mapping[int, Tensor], device: str | None, names: Sequence[str]
    ) -> dict[str, Tensor]:
        """The named voters' log-probabilities, from the members' features."""
        voters = [voter for voter in self.voters if voter.name in names]
        needed = {at for voter in voters for at in voter.inputs}
        embedded = {at: self.members[at].embed(features[at]) for at in needed}
        return {
            voter.name: voter.vote(self.members, features, embedded, device) for voter in voters
        }

    def replay_early_exit(self, votes: Mapping[str, np.ndarray]) -> Prediction:
        """What early exit answers, worked out from all the votes."""
        stages = np.stack([self.fuse(stage, votes) for stage in self.stages])
        stops = exit_stages(stages.max(2), [stage.threshold for stage in self.stages])
        return Prediction(stages[stops, np.arange(len(stops))], stops)

    def confidence_for(self, precision: float, *, early_exit: bool) -> float:
        mode = "early" if early_exit else "full"
        held_out = self.held_out[f"{mode}_confidence"], self.held_out[f"{mode}_right"]
        return confidence_for(precision, *held_out)

    def predict(
        self, samples: Sequence[Sample], device: str, *, early_exit: bool, keep_votes: bool = False
    ) -> Prediction:
        shape = len(samples), len(self.classes)
        result = Prediction(np.zeros(shape, np.float32), np.zeros(len(samples), int))
        if keep_votes:
            result.votes = {voter.name: np.zeros(shape, np.float32) for voter in self.voters}
        width = sum(len(member.embedding["centre"]) for member in self.members)
        block = min(IMAGES_IN_MEMORY, VALUES_IN_MEMORY // width)
        for start in range(0, len(samples), block):
            rows = np.arange(start, min(start + block, len(samples)))
            self._predict_into(result, samples, rows, device, early_exit and not keep_votes)
            self._settle_close_calls(result, samples, rows, device)
        return result

    def _settle_close_calls(
        self, result: Prediction, samples: Sequence[Sample], rows: np.ndarray, device: str
    ) -> None:
        """Where int8 could have tipped the label, answer in fp32, as a GPU or an export would."""
        if device != "cpu" or all(m.encoder.exact is m.encoder for m in self.members):
            return
        second, first = np.partition(result.probabilities[rows], -2)[:, -2:].T
        if len(close := rows[first < CLOSE_CALL * second]):
            members = [replace(member, encoder=member.encoder.exact) for member in self.members]
            replace(self, members=members)._predict_into(result, samples, close, device, False)

    def _predict_into(
        self,
        result: Prediction,
        samples: Sequence[Sample],
        rows: np.ndarray,
        device: str,
        early_exit: bool,
    ) -> None:
        last = len(self.stages) - 1
        exits = [at for at in range(last) if early_exit and self.stages[at].threshold < NEVER]
        features: dict[int, np.ndarray] = {}
        votes: dict[str, np.ndarray] = {}
        for stop in [*exits, last]:
            stage, newcomers = self.stages[stop], range(len(features), stop + 1)
            encoders = [self.members[at].encoder for at in newcomers]
            found = extract(encoders, [samples[row] for row in rows], device)
            result.failures |= {int(rows[at]): cause for at, cause in found.failures.items()}
            rows = rows[found.readable]
            if not len(rows):
                return
            features = _rows_of(features, found.readable) | dict(zip(newcomers, found.matrices))
            votes = _rows_of(votes, found.readable)
            wanted = [name for name in result.votes or stage.voters if name not in votes]
            votes |= self.vote(features, device, wanted)
            for name, kept in result.votes.items():
                kept[rows] = votes[name]
            probabilities = self.fuse(stage, votes)
            done = (probabilities.max(1) >= stage.threshold) | (stop == last)
            result.probabilities[rows[done]] = probabilities[done]
            result.last_member[rows[done]] = stop
            rows, features, votes = rows[~done], _rows_of(features, ~done), _rows_of(votes, ~done)
            if not len(rows):
                return


def _rows_of(matrices: dict[Any, np.ndarray], rows: np.ndarray) -> dict[Any, np.ndarray]:
    return {name: matrix[rows] for name, matrix in matrices.items()}
