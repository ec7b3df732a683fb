"""Solving every class's SVM together by ADMM.

Each class minimises ½‖w‖² + C Σ loss(yᵢ φᵢ·w). The ADMM step for w is a ridge regression whose
matrix is the same for all classes, so one factorisation serves them all and an iteration is two
matrix products. φ ends in a constant, so the bias is regularised, as in liblinear.
"""

from collections.abc import Callable, Iterator, Sequence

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

Basis = tuple[Tensor, Callable[[Tensor], dict[str, Tensor]]]  # φ, and weights over φ → the state


def solve(svm: SVM, problem: Problem, penalties: Sequence[float]) -> Iterator[Arrays]:
    """One fitted state for each value of C."""
    device = problem.device if problem.device.startswith("cuda") else "cpu"
    rows = torch.as_tensor(problem.rows, device=device)
    signs = -torch.ones(len(rows), problem.n_classes, device=device)
    signs[torch.arange(len(rows)), torch.as_tensor(problem.labels)] = 1
    direct = svm.kernel == "linear" and rows.shape[1] <= max(len(rows), 1024)
    basis, state_of = _plain_basis(rows) if direct else _kernel_basis(svm, rows, problem)
    gram, squared = _gram(basis), svm.loss == "squared_hinge"
    # Solving more closely than the kernel is approximated would only cost time.
    tolerance = TOLERANCE if direct or len(basis) == len(gram) else 3 * TOLERANCE
    for penalty in penalties:
        weights = _admm(basis, gram, signs, penalty, tolerance, squared=squared)
        yield {name: tensor.cpu().numpy() for name, tensor in state_of(weights).items()}


def _plain_basis(rows: Tensor) -> Basis:
    basis = torch.nn.functional.pad(rows, (0, 1), value=1.0)
    return basis, lambda weights: {"weights": weights[:-1], "bias": weights[-1]}


def _kernel_basis(svm: SVM, rows: Tensor, problem: Problem) -> Basis:
    """φ with φφᵀ = kernel + 1: exact if every row is a landmark, otherwise Nyström's."""

    def kernel(block: Tensor, landmarks: Tensor) -> Tensor:
        matrix = rbf(block, landmarks, svm.gamma) if svm.kernel == "rbf" else block @ landmarks.T
        return matrix.add_(1)

    count = min(svm.landmarks, max(256, MAX_BASIS_BYTES // (4 * len(rows))))
    exact = len(rows) <= count
    landmarks = rows if exact else rows[_spread_over_classes(problem)[:count]]
    among = kernel(landmarks, landmarks).double()
    among.diagonal().add_(JITTER)
    factor = torch.linalg.cholesky(among).float()
    basis = factor
    if not exact:
        basis = rows.new_empty(len(rows), count)
        for block, target in zip(rows.split(ROWS_PER_BLOCK), basis.split(ROWS_PER_BLOCK)):
            target[:] = torch.linalg.solve_triangular(
                factor.T, kernel(block, landmarks), upper=True, left=False
            )

    def state_of(weights: Tensor) -> dict[str, Tensor]:
        dual = torch.linalg.solve_triangular(factor.T, weights, upper=True)
        if svm.kernel == "linear":
            return {"weights": landmarks.T @ dual, "bias": dual.sum(0)}
        return {"landmarks": landmarks, "weights": dual, "bias": dual.sum(0)}

    return basis, state_of


def _spread_over_classes(problem: Problem) -> np.ndarray:
    """Rows in a random order that takes one from each class in turn."""
    shuffled = np.random.default_rng(problem.seed).permutation(len(problem.labels))
    by_class = shuffled[np.argsort(problem.labels[shuffled], kind="stable")]
    sorted_labels = problem.labels[by_class]
    turn = np.arange(len(by_class)) - np.searchsorted(sorted_labels, sorted_labels)
    return by_class[np.argsort(turn, kind="stable")]


def _gram(basis: Tensor) -> Tensor:
    """φᵀφ, summed in double precision so that it stays positive definite."""
    gram = basis.new_zeros(basis.shape[1], basis.shape[1], dtype=torch.float64)
    for block in basis.split(ROWS_PER_BLOCK):
        gram += block.T @ block
    return gram


def _admm(
    basis: Tensor, gram: Tensor, signs: Tensor, penalty: float, tolerance: float, *, squared: bool
) -> Tensor:
    rho = 0.6 * penalty**0.5  # any value converges; this one does so fastest for unit rows
    system = gram.clone()
    system.diagonal().add_(1 / rho)
    factor = torch.linalg.cholesky(system).float()
    wanted, debt = signs.clone(), torch.zeros_like(signs)  # ADMM's z and scaled dual u
    for _ in range(MAX_ITERATIONS):
        weights = torch.cholesky_solve(basis.T @ (wanted - debt), factor)
        step = (basis @ weights).sub_(wanted)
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
    return weights
