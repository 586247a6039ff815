"""Kernel ridge regression on one-hot labels, whose leave-one-out predictions have a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bbtf.layers.kernel import KernelName, similarity
from bbtf.training.problem import Problem

SEARCH_ROWS = 1200
"""Settings are searched on at most this many labeled rows, since a fit's time is cubic in them."""
TYPICAL_SCALE = 6.0
"""Ridge scores times this are roughly logits. Calibration starts from it."""
RIDGES = (0.003, 0.03, 0.3, 3.0)
WIDTHS = {"rbf": (0.25, 0.5, 2.0, 4.0), "laplace": (0.2, 5.0)}
"""The multiples of `base_gamma` that `tune` tries."""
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
    """Centered one-hot labels."""
    one_hot = np.eye(classes, dtype=np.float32)[y]
    return one_hot - one_hot.mean(0)


def search_rows(count: int) -> np.ndarray:
    """The positions of a fixed sample of `SEARCH_ROWS` among `count` rows."""
    return np.sort(np.random.default_rng(0).permutation(count)[:SEARCH_ROWS])


def solve(
    x: np.ndarray, one_hot: np.ndarray, kernel: KernelName, gamma: float, ridge: float, groups: np.ndarray | None = None
) -> Ridge:
    """`one_hot` comes from `targets`. With `groups`, a row's whole group is left out, or it would leak the label."""
    gram = np.array(similarity(x, x, kernel, gamma))
    gram[np.diag_indices(len(x))] += ridge + 1e-5 * gram.diagonal()
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
    if failed:  # too ill-conditioned for float32
        return solve(x, one_hot, kernel, gamma, 10 * ridge, groups)
    inverse_factor = lapack.strtri(factor, overwrite_c=True)[0]  # times its transpose, the inverse of `gram`
    coefficients = inverse_factor @ (inverse_factor.T @ one_hot)
    residuals = coefficients / np.einsum("ij,ij->i", inverse_factor, inverse_factor)[:, None]
    if groups is not None:
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            residuals[rows] = np.linalg.solve(inverse_factor[rows] @ inverse_factor[rows].T, coefficients[rows])
    return Ridge(kernel, gamma, ridge, coefficients, one_hot - residuals, float(np.mean(np.sum(residuals**2, axis=1))))


def base_gamma(x: np.ndarray, kernel: KernelName) -> float:
    """The gamma at which a typical pair of rows is neither alike nor unrelated."""
    spread = np.median(np.sum((x - (0 if kernel == "sign-blind" else x.mean(0))) ** 2, axis=1))
    return float(1 / spread) if spread > 1e-12 else 1.0


def quick(x: np.ndarray, one_hot: np.ndarray, kernel: KernelName, groups: np.ndarray | None = None) -> Ridge:
    """One fit at default settings, which is enough to compare views or kernels."""
    return solve(x, one_hot, kernel, base_gamma(x, kernel), FIRST_RIDGE[kernel], groups)


def tune(x: np.ndarray, one_hot: np.ndarray, kernel: KernelName, groups: np.ndarray | None = None) -> Ridge:
    """Searches the kernel's width, then the ridge."""
    best = quick(x, one_hot, kernel, groups)
    if kernel != "sign-blind":
        others = [solve(x, one_hot, kernel, best.gamma * width, best.ridge, groups) for width in WIDTHS[kernel]]
        best = min([best, *others], key=lambda fit: fit.error)
    others = [solve(x, one_hot, kernel, best.gamma, ridge, groups) for ridge in RIDGES]
    return min([best, *others], key=lambda fit: fit.error)


def trial(data: Problem) -> Ridge:
    """Fits each of `KERNELS` to a sample at default settings, and gives the fit with the least error."""
    sample = data.subset(search_rows(len(data.y)))
    fits = [quick(sample.x, targets(sample.y, sample.classes), kernel, sample.groups) for kernel in KERNELS]
    return min(fits, key=lambda fit: fit.error)
