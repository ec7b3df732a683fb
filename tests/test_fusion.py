"""Folds, fusion rules, early exit, abstention and metrics, on made-up scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

from fednet import FEDNetError
from fednet.ensemble.abstention import confidence_for
from fednet.ensemble.early_exit import NEVER, exit_stages, fit_thresholds
from fednet.ensemble.folds import Folds
from fednet.ensemble.fusion import FUSIONS
from fednet.reports.metrics import accuracies, reliability, wilson_interval


def evidence(strengths, count, seed):
    """Independent, calibrated log-probabilities from voters of these strengths, and the labels."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=count)
    logits = [s * (s * np.eye(4)[labels] + rng.normal(size=(count, 4))) for s in strengths]
    return log_softmax(logits, -1).astype(np.float32), labels


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=40))
def test_folds_keep_copies_together_and_every_class_in_training(images):
    digests = np.array([str(digest) for digest, _ in images])
    labels = np.unique([label for _, label in images], return_inverse=True)[1]
    folds = Folds.cross_validation(digests.tolist(), labels, 0)
    assert len(set(folds.held_out)) == len(folds.held_out)
    for train, held_out in folds.parts:
        assert set(labels[train]) == set(labels)
        assert not set(digests[train]) & set(digests[held_out])


def test_folds_are_stratified():
    labels = np.arange(60) % 3
    for _, held_out in Folds.cross_validation(list(map(str, range(60))), labels, 0).parts:
        assert np.bincount(labels[held_out]).tolist() == [4, 4, 4]


@pytest.mark.parametrize(
    ("name", "plainly"),
    [
        ("add", lambda p: p.sum(0)),
        ("average", lambda p: p.mean(0)),
        ("product", lambda p: p.prod(0)),
        ("max", lambda p: p.max(0)),
        ("vote", lambda p: np.eye(4)[p.argmax(2)].sum(0) + p.mean(0) / 10),
    ],
)
def test_fixed_rules(name, plainly):
    votes, _ = evidence([0.5, 1, 1.5], 300, 0)
    assert (FUSIONS[name]().scores({}, votes).argmax(1) == plainly(np.exp(votes)).argmax(1)).all()


@pytest.mark.parametrize("name", ["weighted", "stack"])
def test_learned_rules_see_through_a_confident_guesser(name):
    votes, labels = evidence([2, 3], 2000, 0)
    votes[1] = votes[1, ::-1].copy()
    rule = FUSIONS[name]()
    state = rule.fit(votes, labels)
    assert state["weights"][1] < 0.05 * state["weights"][0]
    assert (rule.scores(state, votes).argmax(1) == votes[0].argmax(1)).mean() > 0.98
    np.testing.assert_allclose(rule.fit(votes[:, :0], labels[:0])["weights"], 0.5)


def test_stack_finds_that_independent_evidence_multiplies():
    weights = FUSIONS["stack"]().fit(*evidence([1, 1.5, 1], 8000, 0))["weights"]
    np.testing.assert_allclose(weights, 1, atol=0.1)


@pytest.mark.parametrize("budget", [0.002, 0.02])
def test_early_exit_keeps_its_budget_on_new_images(budget):
    def stages(count, seed):
        votes, labels = evidence([2.5, 1.5, 2.5], count, seed)
        return softmax(votes.cumsum(0), -1), labels

    new, _ = stages(100_000, 99)
    # These probabilities are exact, so they give each answer's true chance of being right.
    right = new[-1][np.arange(100_000), new.argmax(2)]
    fitted = [fit_thresholds(stages(2000, seed)[0], [1, 2, 10], budget) for seed in range(8)]
    stops = np.array([exit_stages(new.max(2), thresholds) for thresholds in fitted])
    assert right[-1].mean() - right[stops, np.arange(100_000)].mean() <= 1.05 * budget
    assert (stops == 2).mean() < 0.4
    assert fit_thresholds(stages(40, 0)[0], [1, 2, 10], budget) == [NEVER] * 3


def test_abstention_reaches_its_precision_on_new_images():
    def answers(count, seed):
        (votes,), labels = evidence([2], count, seed)
        return np.exp(votes.max(1)), votes.argmax(1) == labels

    threshold = confidence_for(0.95, *answers(4000, 0))
    confidences, right = answers(50_000, 1)
    assert right[confidences >= threshold].mean() == pytest.approx(0.95, abs=0.012)
    with pytest.raises(FEDNetError, match="at most"):
        confidence_for(0.99, *answers(20, 0))


def test_metrics_equal_their_oracles():
    (votes,), labels = evidence([1.5], 20_000, 0)
    probabilities, predicted = np.exp(votes), votes.argmax(1)
    skewed = (labels > 0) | (np.arange(len(labels)) < 200)
    assert accuracies(labels[skewed], probabilities[skewed])[
        "mean_class_accuracy"
    ] == pytest.approx(balanced_accuracy_score(labels[skewed], predicted[skewed]))
    assert reliability(labels, probabilities).expected_error < 0.015
    certain = reliability(labels, np.eye(4)[predicted]).expected_error
    assert certain == pytest.approx((predicted != labels).mean())
    assert wilson_interval(0.9, 50) == pytest.approx(
        list(binomtest(45, 50).proportion_ci(method="wilson"))
    )
