"""A linear SVM on the TF-IDF of the labeled texts."""

from typing import Any, cast

import numpy as np
import tf_keras
from pydantic import PositiveFloat, PositiveInt
from scipy import linalg, sparse

from bbtf.data import Rows
from bbtf.data.schema import SPARSE
from bbtf.errors import InputError
from bbtf.evaluation.calibration import calibrate
from bbtf.evaluation.folds import spread_evenly
from bbtf.features.encoding.sample import with_end
from bbtf.features.encoding.sparse import commonest, sampled, untrained
from bbtf.layers import SparseProduct
from bbtf.layers.inputs.ngrams import SPELLED, Ngrams, ngrams
from bbtf.layers.inputs.strings import FINGERPRINTS
from bbtf.models.linear import LinearSvm
from bbtf.training import Context, Fitted, Predictor, Problem, budget, lbfgs
from bbtf.training.pool import tensors

BLOCK, FEW_ROWS, SAMPLE_CHARACTERS = 256, 1500, 2**21


class NgramSvm(Predictor):
    """An L2-SVM on the words, pairs of words and runs of characters of the text columns. It reads no other column."""

    takes = "inputs"
    random = False
    c: PositiveFloat = 2.0
    """The inverse penalty."""
    weights: PositiveInt = 1_000_000
    """About the most numbers that the model holds. The commonest n-grams are kept, and 8,192 are always allowed."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        if data.chain:
            raise InputError("the step `ngram-svm` reads the raw inputs, so it must come first")
        layer = self.unfitted(data)
        blocks = (layer.matrix(tensors(data.x[at : at + BLOCK])) for at in range(0, len(data.y), BLOCK))
        x = sparse.vstack([sparse.csr_array((b.values, np.int32(b.indices).T), tuple(b.shape))[:, :-1] for b in blocks])
        z, few = x, len(data.y) < FEW_ROWS
        if few:  # they span few axes, on which the same problem has far fewer weights
            z = np.float32(np.linalg.cholesky((x @ x.T).toarray() + 1e-3 * np.eye(len(data.y))))
        one_hot, scores, truth = np.eye(data.classes, dtype="f4")[data.y], np.zeros((0, data.classes)), data.y[:0]
        for train, held in data.folds(5, 0)[-3 if few else -1 :]:
            held = held[np.isin(data.y[held], data.y[train])]  # a class that the fold never saw says nothing
            kernel, bias = self.solve(z[train], one_hot[train], context.share(0.4), 1e-2)
            # A new text is scaled by the n-grams that the model knows, so a held-out one must be too.
            known = (x[held] ** 2 @ (x[train].sum(0) > 0) + 1e-3) / ((x[held] ** 2).sum(1) + 1e-3)
            scores, truth = np.r_[scores, z[held] @ kernel / known[:, None] ** 0.5 + bias], np.r_[truth, data.y[held]]
        fit = calibrate(scores[None], truth, LinearSvm.typical_scale, blended=True)
        kernel, bias = (fit.weights[0] * part for part in self.solve(z, one_hot, context, 1e-4))
        layer.kernel[:-1].assign(np.float32(x.T @ linalg.solve_triangular(z.T, kernel) if few else kernel))
        layer.bias.assign(bias + fit.bias)
        return layer, tf_keras.layers.Softmax()

    def unfitted(self, data: Problem) -> Ngrams | SparseProduct:
        """The layer with the vocabulary of a sample. Unknown n-grams get next to no weight."""
        most = max(self.weights // (data.classes + 3), 8192)
        if data.schema and data.schema.sparse_width:  # Such rows are often n-grams already.
            cells = sampled(np.asarray(cast(Rows, data.x).strings[SPARSE.input], object))
            return untrained(SPARSE.input, *commonest(cells, most)[:2], data.classes)
        columns = [column.input for column in (data.schema.strings if data.schema else ()) if column.kind == "text"]
        if not columns:
            raise InputError("`ngram-svm` needs a text column; to read a column as text, pass --kind COLUMN=text")
        strings = cast(Rows, data.x).strings
        size = sum(min(len(text), SPELLED) for name in columns for text in strings[name])
        rows = spread_evenly(data.y, 1 + len(data.y) * SAMPLE_CHARACTERS // (size + 1), 0)
        found = [ngrams(tensors(data.x[rows[at : at + BLOCK]]), columns).key for at in range(0, len(rows), BLOCK)]
        keys, counts = np.unique(np.concatenate(found) % FINGERPRINTS, return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        rarity = np.append(1 + np.log((1 + len(rows)) / (1 + counts[kept])), 1e-6)
        zeros = np.zeros((len(rarity), data.classes))
        return Ngrams(columns, *zeros.shape).holding(0, with_end(keys[kept]), rarity, zeros, zeros[0])

    def solve(self, x: Any, one_hot: np.ndarray, context: Context, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """The kernel and the bias for dense or sparse rows. Centering and small units for the bias speed up L-BFGS."""
        center, unit, usual = x.mean(0), len(one_hot) ** -0.5, 2 * one_hot.mean(0) - 1

        def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return point[:-1], usual + unit * point[-1] - center @ point[:-1]

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            w, bias = unpack(point)
            loss, slopes = LinearSvm.loss(x @ w + bias, one_hot)
            gradient = x.T @ slopes - np.outer(center, slopes.sum(0)) + w / self.c
            return loss + float(np.sum(w * w)) / self.c / 2, np.vstack([gradient, unit * slopes.sum(0)])

        start = np.zeros((x.shape[1] + 1, len(usual)))
        return unpack(lbfgs.minimize(objective, start, budget.rounds(context, 100), tolerance))
