"""Kernel ridge regression on one-hot labels, whose leave-one-out predictions have a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bbtf.layers.kernel import KernelName, similarity
from bbtf.training.problem import Problem

SEARCH_ROWS = 1200
TYPICAL_SCALE = 6.0
"""About what turns the scores into logits."""
RIDGES = (0.003, 0.03, 0.3, 3.0)
WIDTHS = {"rbf": (0.25, 0.5, 2.0, 4.0), "laplace": (0.2, 5.0)}
FIRST_RIDGE = {"rbf": 0.1, "laplace": 0.03, "sign-blind": 0.3}
KERNELS: tuple[KernelName, ...] = ("rbf", "sign-blind")
"""Those that `trial` compares."""


@dataclass(frozen=True)
class Ridge:
    kernel: KernelName
    gamma: float
    ridge: float
    coefficients: np.ndarray
    left_out: np.ndarray
    """Each row's scores from the model fitted without it."""
    error: float
    """Their mean squared error."""


def targets(y: np.ndarray, classes: int) -> np.ndarray:
    one_hot = np.eye(classes, dtype=np.float32)[y]
    return one_hot - one_hot.mean(0)


def search_rows(count: int) -> np.ndarray:
    """The labeled rows that a search looks at: it is cubic in them."""
    return np.sort(np.random.default_rng(0).permutation(count)[:SEARCH_ROWS])


def solve(
    x: np.ndarray, wanted: np.ndarray, kernel: KernelName, gamma: float, ridge: float, groups: np.ndarray | None = None
) -> Ridge:
    """With `groups`, a row is left out along with its group, whose other rows would give it away."""
    gram = np.array(similarity(x, x, kernel, gamma))
    gram[np.diag_indices(len(x))] += ridge + 1e-5 * gram.diagonal()
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
    if failed:  # too ill-conditioned for float32
        return solve(x, wanted, kernel, gamma, 10 * ridge, groups)
    root = lapack.strtri(factor, overwrite_c=True)[0]  # the inverse is root @ root.T
    coefficients = root @ (root.T @ wanted)
    residuals = coefficients / np.einsum("ij,ij->i", root, root)[:, None]
    if groups is not None:
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            residuals[rows] = np.linalg.solve(root[rows] @ root[rows].T, coefficients[rows])
    return Ridge(kernel, gamma, ridge, coefficients, wanted - residuals, float(np.mean(np.sum(residuals**2, axis=1))))


def base_gamma(x: np.ndarray, kernel: KernelName) -> float:
    """The gamma at which a typical pair of rows is neither alike nor unrelated."""
    spread = np.median(np.sum((x - (0 if kernel == "sign-blind" else x.mean(0))) ** 2, axis=1))
    return float(1 / spread) if spread > 1e-12 else 1.0


def quick(x: np.ndarray, wanted: np.ndarray, kernel: KernelName, groups: np.ndarray | None = None) -> Ridge:
    """At middling settings, to compare views or kernels."""
    return solve(x, wanted, kernel, base_gamma(x, kernel), FIRST_RIDGE[kernel], groups)


def tune(x: np.ndarray, wanted: np.ndarray, kernel: KernelName, groups: np.ndarray | None = None) -> Ridge:
    """Searches the kernel's width, then the ridge."""
    best = quick(x, wanted, kernel, groups)
    if kernel != "sign-blind":
        others = [solve(x, wanted, kernel, best.gamma * width, best.ridge, groups) for width in WIDTHS[kernel]]
        best = min([best, *others], key=lambda fit: fit.error)
    others = [solve(x, wanted, kernel, best.gamma, ridge, groups) for ridge in RIDGES]
    return min([best, *others], key=lambda fit: fit.error)


def trial(data: Problem) -> Ridge:
    """The better kernel's quick fit to the rows of a search."""
    few = data.subset(search_rows(len(data.y)))
    fits = [quick(few.x, targets(few.y, few.classes), kernel, few.groups) for kernel in KERNELS]
    return min(fits, key=lambda fit: fit.error)
