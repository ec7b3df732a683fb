"""Solving every class's SVM together by ADMM.

Each class minimises ½‖w‖² + C Σ loss(yᵢ φᵢ·w). The ADMM step for w is a ridge regression whose
matrix is the same for all classes, so one factorisation serves them all and an iteration is one
or two matrix products. φ ends in a constant, so the bias is regularised, as in liblinear.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fednet.base.arrays import Arrays
from fednet.classifiers.base import ROWS_PER_BLOCK, Problem
from fednet.classifiers.svm import SVM, rbf

MAX_BASIS_BYTES = 3 * 2**30
JITTER = 1e-4
RELAXATION = 1.7
MAX_ITERATIONS = 200
TOLERANCE = 2e-3  # on the root mean square gap between ADMM's two copies of the scores

Regression = Callable[[Tensor], Tensor]  # from the targets
Ridge = Callable[[float], tuple[Regression, Regression]]  # λ → the weights, and their scores
StateOf = Callable[[Tensor], dict[str, Tensor]]  # from the weights


def solve(svm: SVM, problem: Problem, penalties: Sequence[float]) -> Iterator[Arrays]:
    """One fitted state for each value of C."""
    device = problem.device if problem.device.startswith("cuda") else "cpu"
    rows = torch.as_tensor(problem.rows, device=device)
    signs = -torch.ones(len(rows), problem.n_classes, device=device)
    signs[torch.arange(len(rows)), torch.as_tensor(problem.labels)] = 1
    count = min(svm.landmarks, max(256, MAX_BASIS_BYTES // (4 * len(rows))))
    tolerance = TOLERANCE
    if svm.kernel == "linear" and rows.shape[1] <= max(len(rows), 1024):
        ridge, state_of = _on_columns(rows)
    elif len(rows) <= count:
        ridge, state_of = _on_kernel(svm, rows)
    else:
        ridge, state_of = _on_landmarks(svm, rows, rows[_spread_over_classes(problem)[:count]])
        tolerance *= 3  # solving more closely than the kernel is approximated would only cost time
    for penalty in penalties:
        weights = _admm(ridge, signs, penalty, tolerance, squared=svm.loss == "squared_hinge")
        yield {name: tensor.cpu().numpy() for name, tensor in state_of(weights).items()}


def _on_columns(rows: Tensor) -> tuple[Ridge, StateOf]:
    basis = torch.nn.functional.pad(rows, (0, 1), value=1.0)
    return _ridge_over(basis), lambda weights: {"weights": weights[:-1], "bias": weights[-1]}


def _on_kernel(svm: SVM, rows: Tensor) -> tuple[Ridge, StateOf]:
    """With a weight for each row, (K + λI)w = targets, so the scores Kw are targets - λw."""
    kernel = _kernel(svm, rows, rows)
    kernel.diagonal().add_(JITTER)

    def ridge(damping: float) -> tuple[Regression, Regression]:
        factor = _factor(kernel, damping)
        inverse = torch.cholesky_inverse(factor)  # too rough for the weights, where C is large
        return (
            lambda targets: torch.cholesky_solve(targets, factor),
            lambda targets: torch.addmm(targets, inverse, targets, alpha=-damping),
        )

    return ridge, partial(_kernel_state, svm, rows)


def _on_landmarks(svm: SVM, rows: Tensor, landmarks: Tensor) -> tuple[Ridge, StateOf]:
    """Nyström's φ, with φφᵀ near the kernel."""
    upper = _factor(_kernel(svm, landmarks, landmarks), JITTER).T
    basis = rows.new_empty(len(rows), len(landmarks))
    for block, target in zip(rows.split(ROWS_PER_BLOCK), basis.split(ROWS_PER_BLOCK)):
        similarities = _kernel(svm, block, landmarks)
        target[:] = torch.linalg.solve_triangular(upper, similarities, upper=True, left=False)
    return _ridge_over(basis), lambda weights: _kernel_state(
        svm, landmarks, torch.linalg.solve_triangular(upper, weights, upper=True)
    )


def _kernel(svm: SVM, rows: Tensor, landmarks: Tensor) -> Tensor:
    matrix = rbf(rows, landmarks, svm.gamma) if svm.kernel == "rbf" else rows @ landmarks.T
    return matrix.add_(1)


def _kernel_state(svm: SVM, landmarks: Tensor, dual: Tensor) -> dict[str, Tensor]:
    if svm.kernel == "linear":
        return {"weights": landmarks.T @ dual, "bias": dual.sum(0)}
    return {"landmarks": landmarks, "weights": dual, "bias": dual.sum(0)}


def _spread_over_classes(problem: Problem) -> np.ndarray:
    """Rows in a random order that takes one from each class in turn."""
    shuffled = np.random.default_rng(problem.seed).permutation(len(problem.labels))
    by_class = shuffled[np.argsort(problem.labels[shuffled], kind="stable")]
    sorted_labels = problem.labels[by_class]
    turn = np.arange(len(by_class)) - np.searchsorted(sorted_labels, sorted_labels)
    return by_class[np.argsort(turn, kind="stable")]


def _factor(matrix: Tensor, damping: float) -> Tensor:
    """Cholesky's factor of matrix + damping × I."""
    system = matrix.to(torch.float64, copy=True)
    system.diagonal().add_(damping)
    return torch.linalg.cholesky(system).float()


def _ridge_over(basis: Tensor) -> Ridge:
    # φᵀφ is summed in double precision so that it stays positive definite.
    gram = basis.new_zeros(basis.shape[1], basis.shape[1], dtype=torch.float64)
    for block in basis.split(ROWS_PER_BLOCK):
        gram += block.T @ block

    def ridge(damping: float) -> tuple[Regression, Regression]:
        factor = _factor(gram, damping)

        def weights_for(targets: Tensor) -> Tensor:
            return torch.cholesky_solve(basis.T @ targets, factor)

        return weights_for, lambda targets: basis @ weights_for(targets)

    return ridge


def _admm(
    ridge: Ridge, signs: Tensor, penalty: float, tolerance: float, *, squared: bool
) -> Tensor:
    rho = 0.6 * penalty**0.5  # any value converges; this one does so fastest for unit rows
    weights_for, scores_for = ridge(1 / rho)
    wanted, debt = signs.clone(), torch.zeros_like(signs)  # ADMM's z and scaled dual u
    for _ in range(MAX_ITERATIONS):
        targets = wanted - debt
        step = scores_for(targets).sub_(wanted)
        debt.add_(step, alpha=RELAXATION).add_(wanted)
        # The loss's proximal step moves a score towards its margin, and leaves one that is past it.
        push = (1 - signs * debt).clamp_(min=0)
        push = (
            push.mul_(2 * penalty / (rho + 2 * penalty))
            if squared
            else push.clamp_(max=penalty / rho)
        )
        push.mul_(signs)
        wanted, debt = debt.add_(push), push.neg_()
        if step.norm() < tolerance * signs.numel() ** 0.5:
            break
    return weights_for(targets)
