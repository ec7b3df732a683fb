import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fednet.base.arrays import unit
from fednet.classifiers.base import Problem
from fednet.classifiers.calibration import calibrate
from fednet.classifiers.registry import CLASSIFIERS, make_classifier

_pixels, _labels = load_digits(return_X_y=True)
_rows = unit(_pixels - _pixels.mean(0)).astype(np.float32)
X, Y, UNSEEN, TRUTH = _rows[:900:2], _labels[:900:2], _rows[1:900:2], _labels[1:900:2]


def scores(name, setting, rows=X, labels=Y, unseen=UNSEEN, **options):
    classifier = make_classifier({"name": name} | options)
    return classifier.score_rows(classifier.fit(Problem(rows, labels), setting), unseen, "cpu")


def liblinear(loss, penalty, rows):
    return LinearSVC(loss=loss, C=penalty, tol=1e-6, max_iter=100_000, random_state=0).fit(rows, Y)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("penalty", [0.1, 10])
def test_linear_svm_solves_liblinears_problem(loss, penalty):
    expected = liblinear(loss, penalty, X).decision_function(UNSEEN)
    ours = scores("svm", penalty, kernel="linear", loss=loss)
    assert np.linalg.norm(ours - expected) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_rbf_svm_solves_the_kernel_problem(loss):
    factor = np.linalg.cholesky(rbf_kernel(X.astype(float), gamma=1) + 1e-8 * np.eye(len(X)))
    mapped = np.linalg.solve(factor, rbf_kernel(X, UNSEEN, gamma=1)).T
    expected = liblinear(loss, 1, factor).decision_function(mapped)
    assert abs(scores("svm", 1, loss=loss, gamma=1) - expected).mean() < 0.01


@pytest.mark.parametrize(("landmarks", "share"), [(3072, 0.98), (200, 0.95)])
def test_svm_agrees_with_svc(landmarks, share):
    expected = SVC(C=10, gamma=1).fit(X, Y).predict(UNSEEN)
    assert (scores("svm", 10, landmarks=landmarks).argmax(1) == expected).mean() >= share


def test_linear_svm_on_rows_wider_than_their_number():
    def wide(rows):
        return np.pad(rows, ((0, 0), (0, 2000)))

    by_kernel = scores("svm", 1, wide(X), Y, wide(UNSEEN), kernel="linear")
    np.testing.assert_allclose(by_kernel, scores("svm", 1, kernel="linear"), atol=0.02)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("k", [1, 7])
def test_knn_equals_scikit_learn(weights, k):
    expected = KNeighborsClassifier(k, weights=weights).fit(X, Y).predict_proba(UNSEEN)
    np.testing.assert_allclose(np.exp(scores("knn", k, weights=weights)), expected, atol=2e-3)


def test_tree_equals_scikit_learn():
    expected = DecisionTreeClassifier(random_state=0).fit(X, Y).predict(UNSEEN)
    assert (scores("dt", 1, dimensions=None).argmax(1) == expected).all()
    assert (scores("dt", 1).argmax(1) == TRUTH).mean() >= (expected == TRUTH).mean()


@pytest.mark.parametrize("n_classes", [2, 10])
def test_logistic_equals_scikit_learn(n_classes):
    expected = LogisticRegression(C=10).fit(X, Y % n_classes).predict_proba(UNSEEN)
    np.testing.assert_allclose(
        softmax(scores("logistic", 10, X, Y % n_classes), 1), expected, atol=1e-3
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_mlp_is_as_accurate_as_scikit_learns():
    expected = MLPClassifier([256], random_state=0).fit(X, Y).score(UNSEEN, TRUTH)
    assert (scores("mlp", None).argmax(1) == TRUTH).mean() >= expected - 0.02


@pytest.mark.parametrize("name", list(CLASSIFIERS))
def test_scores_are_the_same_on_tensors_and_survive_degenerate_rows(name):
    classifier = make_classifier(name)
    setting = classifier.candidates()[0]
    state = classifier.fit(Problem(X, Y), setting)
    on_tensors = classifier.scores(
        {k: torch.tensor(a) for k, a in state.items()}, torch.tensor(UNSEEN)
    )
    np.testing.assert_allclose(on_tensors, classifier.scores(state, UNSEEN), atol=1e-3)
    blank = np.zeros((2, 64), np.float32)
    assert np.isfinite(scores(name, setting, blank, np.arange(2), blank)).all()


@pytest.mark.parametrize("sharpness", [0.3, 4])
def test_calibration_recovers_a_known_sharpness(sharpness):
    rng = np.random.default_rng(0)
    raw = rng.normal(size=(6000, 5)).astype(np.float32)
    labels = (sharpness * raw + rng.gumbel(size=raw.shape)).argmax(1)
    assert calibrate(raw, labels)[0] == pytest.approx(sharpness, rel=0.1)


def test_a_few_faultless_answers_do_not_give_certainty():
    raw = np.eye(2, dtype=np.float32)[[0, 1] * 4]
    assert softmax(calibrate(raw, raw.argmax(1))[0] * raw[0])[0] == pytest.approx(0.9, abs=0.01)
