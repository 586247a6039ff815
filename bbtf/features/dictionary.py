"""What the single-layer learners of Coates, Lee and Ng (2011) share."""

import numpy as np
import tf_keras
from pydantic import PositiveInt

from bbtf.features.scaling import SAMPLE, rescaling
from bbtf.training import Context, FeatureLearner, Fitted, Problem, apply


class Dictionary(FeatureLearner):
    """Learns one layer from centered rows of mean variance 1, so its settings hold at any scale of features."""

    lengthy = True
    units: PositiveInt = 400
    """The number of features."""
    rows: PositiveInt = 50_000
    """Pool rows to learn from, at most."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        sample = data.pool.sample(self.rows)
        rescale = rescaling(sample[:SAMPLE], "shared")
        return rescale, self.learn(apply(rescale, sample), context)

    def learn(self, rows: np.ndarray, context: Context) -> tf_keras.layers.Layer:
        raise NotImplementedError
