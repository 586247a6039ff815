"""What unlabeled rows show about the gap between held-out scores and the score of the final model on new rows."""

import numpy as np
from scipy.special import softmax

from bbtf.evaluation.metrics import Answers, Metric
from bbtf.evaluation.out_of_fold import Choice

Answered = tuple[np.ndarray, np.ndarray]
"""A model's classes and its probabilities."""

LABELINGS = 20_000
POWERS = np.linspace(1, 1.5, 51).tolist()
BANDS, FEWEST_SCORED = 4, 30


def averaged(log_p: np.ndarray, choice: Choice, metric: Metric) -> tuple[Choice, float]:
    """The choice, calibrated for the average of the folds' models, and what that average gains over one of them.

    Held-out rows score single models, each short of a fold's labels, but their average is what the user gets. `log_p`
    is folds by candidates by rows by classes, for rows that no fold has seen.
    """
    mean, alone = np.log(np.exp(log_p).mean(0)), list(map(choice.answer, log_p))
    choice = choice.sharpened(sharpening(choice.blend(mean), np.array([p for _, p in alone])))
    return choice, gain_over(choice.answer(mean), alone, metric)


def sharpening(together: np.ndarray, alone: np.ndarray) -> float:
    """The power that calibrates the average of calibrated models, which is right more often than they but less sure.

    By the average's probabilities to this power, each model's answer is as likely as that model says.
    """
    chosen, log_p = alone.argmax(2), np.log(together + 1e-30)

    def excess(power: float) -> float:
        return softmax(power * log_p, axis=1)[np.arange(len(log_p)), chosen].mean() - alone.max(2).mean()

    return min(POWERS, key=lambda power: abs(excess(power)))


def gain_over(better: Answered, others: list[Answered], metric: Metric) -> float:
    """What one model scores above others on the same rows, if its probabilities are right. The labels come from those.

    Where the models agree, or where the probabilities are flat, as with shuffled labels, the gain is 0.
    """
    copies = LABELINGS // len(better[0]) + 1
    row, quantile = np.divmod(np.arange(copies * len(better[0])), copies)
    quantile = (quantile + np.random.default_rng(0).random(len(better[0]))[row]) / copies
    y = np.sum(better[1].cumsum(1)[row, :-1] < quantile[:, None], axis=1)
    best, *rest = (metric(Answers(y, chosen[row], p[row])) for chosen, p in (better, *others))
    return float(np.nan_to_num(max(best - np.mean(rest), 0)))


def typical_rows(answers: Answers, places: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Held-out rows that are as hard as the pool's. `pool` is probabilities: folds by rows by classes.

    That is all of them, unless they are clearly harder, as rows from `suggest` are. Those usually come in a block of
    `places` at one end, which is left out. Otherwise each band of confidence is thinned to its share of the pool.
    """
    own, other = (np.diff(np.sort(p)[..., -2:])[..., 0] for p in (answers.probabilities, pool))
    ranks = np.searchsorted(np.sort(other, axis=None), own, "right") / other.size
    harder = ranks.mean() < 0.5 - 3 * np.sqrt((1 / len(own) + 1 / other.shape[1]) / 12)  # the Mann-Whitney test
    if not harder or own.mean() > other.mean() - 0.02 or len(own) < 2 * FEWEST_SCORED:
        return np.arange(len(own))
    order, before = np.argsort(places), np.arange(1, len(own))
    steps = np.cumsum(ranks[order] - ranks.mean())[:-1] / np.sqrt(before * (1 - before / len(own)))
    cut = np.abs(steps).argmax()
    easier = np.sort(order[: cut + 1] if steps[cut] > 0 else order[cut + 1 :])
    if abs(steps[cut]) > 4 * ranks.std() and len(easier) >= FEWEST_SCORED:
        return easier[typical_rows(answers[easier], places[easier], pool)]
    band = np.searchsorted(np.quantile(other, np.arange(1, BANDS) / BANDS), own)
    # The upper bands are counted together, since one alone is noisy.
    size, kept = max(int(np.sum(band >= BANDS / 2)) * 2 // BANDS, len(own) // (4 * BANDS), FEWEST_SCORED // 2), []
    for k in np.unique(band):
        rows = np.flatnonzero(band == k)
        # Even steps through the right and then the wrong answers keep the band's accuracy.
        rows, count = rows[np.argsort((answers.y != answers.predicted)[rows], kind="stable")], min(size, len(rows))
        kept.append(rows if k >= BANDS / 2 else rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)])
    return np.sort(np.concatenate(kept))
