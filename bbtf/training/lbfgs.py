"""Full-batch minimization, for the methods that were published with it."""

from collections.abc import Callable, Iterable

import numpy as np

MEMORY = 10
"""The past steps from which the curvature is estimated."""


def minimize(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    iterations: Iterable[int],
    tolerance: float = 0,
) -> np.ndarray:
    """L-BFGS with backtracking, in float32. Stops early when a step gains under `tolerance` of the loss.

    SciPy's L-BFGS-B spends longer on its bounds and its float64 bookkeeping than these objectives take.
    """
    point = start.astype(np.float32).ravel()

    def evaluate(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(values.reshape(start.shape))
        return float(loss), np.asarray(gradient, np.float32).ravel()

    loss, gradient = evaluate(point)
    history: list[tuple[np.ndarray, np.ndarray, float]] = []
    for _ in iterations:
        direction = _direction(gradient, history)
        slope, size = _dot(gradient, direction), 1.0
        for _ in range(20):
            new_loss, new_gradient = evaluate(point + size * direction)
            if new_loss <= loss + 1e-4 * size * slope:
                break
            size /= 2
        else:
            break
        move, change, gain = size * direction, new_gradient - gradient, loss - new_loss
        if (curvature := _dot(move, change)) > 1e-20:
            history = [*history[1 - MEMORY :], (move, change, curvature)]
        point, loss, gradient = point + move, new_loss, new_gradient
        if gain <= tolerance * abs(loss):
            break
    return point.reshape(start.shape)


def _direction(gradient: np.ndarray, history: list[tuple[np.ndarray, np.ndarray, float]]) -> np.ndarray:
    """The two-loop recursion (Nocedal 1980)."""
    direction, alphas = -gradient, []
    if not history:
        return direction / np.float32(np.linalg.norm(gradient) + 1e-20)
    for move, change, curvature in reversed(history):
        alphas.append(_dot(move, direction) / curvature)
        direction -= alphas[-1] * change
    direction *= history[-1][2] / max(_dot(history[-1][1], history[-1][1]), 1e-30)
    for (move, change, curvature), share in zip(history, reversed(alphas), strict=True):
        direction += (share - _dot(change, direction) / curvature) * move
    return direction


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Not through BLAS, whose idle threads would spin against TensorFlow's."""
    return float(np.einsum("i,i", a, b))
