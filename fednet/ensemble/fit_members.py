"""Fitting heads and voters: once on each fold, for held-out scores, and once on everything."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fednet.base.arrays import Arrays, log_softmax, prefixed, under, unit
from fednet.base.hashing import fingerprint
from fednet.base.memo import code_version, remembered
from fednet.classifiers.base import Classifier, Problem
from fednet.classifiers.calibration import calibrate
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.deep.text import encode_texts
from fednet.ensemble.folds import Folds
from fednet.ensemble.member import Voter, embed, join, prompts, uncentred
from fednet.training.head import Head

# Settings are compared on folds until this many rows have been held out.
ROWS_TO_CHOOSE_ON = 1500


@dataclass
class Trained:
    """A member's features on the training images, and its embedding on each fold and on all."""

    viewed: np.ndarray
    embeddings: list[Arrays]  # the last is the one on all rows
    key: str


@dataclass
class Candidate:
    voter: Voter
    held_out: np.ndarray  # log-probabilities
    loss: float


@dataclass
class Fitter:
    labels: np.ndarray
    folds: Folds
    seed: int
    device: str

    def head(self, viewed: np.ndarray, rows: np.ndarray, options: Head) -> Arrays:
        inputs, labels = viewed[rows], self.labels[rows]
        key = code_version("training"), inputs, labels, options.settings(), self.seed, self.device
        return remembered(key, lambda: options.train(inputs, labels, self.seed, self.device))

    def member(self, viewed: np.ndarray, head: Head | Arrays | None) -> Trained:
        """`head` is the options for a head to refit on each fold, a tuned head, or None.

        A head that had seen a fold would make its held-out scores look all but certain.
        """
        embeddings = []
        for rows in [*(train for train, _ in self.folds.parts), np.arange(len(viewed))]:
            layers = self.head(viewed, rows, head) if isinstance(head, Head) else head or {}
            embeddings.append(layers | {"centre": uncentred(layers, viewed[rows]).mean(0)})
        return Trained(viewed, embeddings, fingerprint(viewed, embeddings))

    def voter(self, name: str, inputs: dict[int, Trained], classifier: Classifier) -> Candidate:
        members = list(inputs.values())
        if type(classifier).__module__.startswith("fednet."):
            key = [code_version("classifiers", "training", "ensemble"), classifier.name]
            key += [fingerprint(asdict(classifier), self.labels, self.folds.of_row, self.seed)]
            key += [self.device, *(member.key for member in members)]
            fitted = remembered(key, lambda: self._cross_fit(members, classifier))
        else:  # an edit to a user's own code would go unnoticed
            fitted = self._cross_fit(members, classifier)
        scores, truth = fitted["held_out"], self.labels[self.folds.held_out]
        sharpness, loss = (
            calibrate(scores, truth) if len(truth) else (classifier.default_sharpness, 0)
        )
        setting = classifier.candidates()[int(fitted["choice"][0])]
        voter = Voter(name, list(inputs), classifier, setting, under("state", fitted), sharpness)
        return Candidate(voter, log_softmax(sharpness * scores), loss)

    def text_voter(
        self, name: str, at: int, backbone: Backbone, features: np.ndarray, classes: Sequence[Any]
    ) -> Candidate:
        captions = [prompts(label) for label in classes]
        vectors = encode_texts(backbone, [text for texts in captions for text in texts])
        texts = unit(vectors.reshape(len(classes), -1, vectors.shape[1]).mean(1))
        scores = backbone.pooled(features) @ texts.T
        # It trained on no row, so all of them calibrate it. Names that mean nothing come out flat.
        sharpness, loss = calibrate(scores, self.labels)
        voter = Voter(name, [at], None, None, {"texts": texts}, sharpness)
        return Candidate(voter, log_softmax(sharpness * scores[self.folds.held_out]), loss)

    def _cross_fit(self, members: list[Trained], classifier: Classifier) -> Arrays:
        def rows_of(part: int, rows: np.ndarray | slice) -> np.ndarray:
            return join([embed(member.embeddings[part], member.viewed[rows]) for member in members])

        def problem(part: int, rows: np.ndarray | slice) -> Problem:
            return Problem(rows_of(part, rows), self.labels[rows], self.seed, self.device)

        settings = classifier.candidates()
        scores: dict[int, list[np.ndarray]] = {choice: [] for choice in range(len(settings))}
        truth = np.empty(0, int)
        for part, (train, held_out) in enumerate(self.folds.parts):
            unseen = rows_of(part, held_out)
            states = classifier.fit_each(problem(part, train), [settings[c] for c in scores])
            for so_far, state in zip(scores.values(), states):
                so_far.append(classifier.score_rows(state, unseen, self.device))
            truth = np.concatenate([truth, self.labels[held_out]])
            enough = len(truth) >= min(ROWS_TO_CHOOSE_ON, len(self.folds.held_out))
            if enough and len(scores) > 1:
                best = min(scores, key=lambda c: calibrate(np.concatenate(scores[c]), truth)[1])
                scores = {best: scores[best]}
        choice = next(iter(scores))
        state = classifier.fit(problem(-1, slice(None)), settings[choice])
        nothing = np.empty((0, self.labels.max() + 1), np.float32)
        return prefixed("state", state) | {
            "held_out": np.concatenate([nothing, *scores[choice]]),
            "choice": np.array([choice]),
        }
