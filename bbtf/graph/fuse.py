"""Multiplies out the linear layers that follow each other in fitted chains, so that the model does less work."""

from collections.abc import Iterable

import numpy as np
import tf_keras

from bbtf.features.view import WIDE
from bbtf.layers import Encode, Project, Reduce, Rescale, UnitLength
from bbtf.layers.scaling import LIMIT
from bbtf.training import Chain

NEAR_ZERO = 15
"""Deviations from 0 within which a column can be centered after the product, without losing digits that matter."""


def fused(chains: Iterable[Chain]) -> dict[Chain, Chain]:
    """For each chain, one that gives the same answers. Layers that chains shared stay shared."""
    branches: dict[tf_keras.layers.Layer, list[Chain]] = {}
    found: dict[Chain, Chain] = {}
    for chain in chains:
        if chain:
            branches.setdefault(chain[0], []).append(chain)
        else:
            found[()] = ()
    for group in branches.values():
        shared = next((k for k, column in enumerate(zip(*group, strict=False)) if len(set(column)) > 1), None)
        shared = shared or min(map(len, group))
        trunk, rests = _reduced(_shortened(_scaled_once(group[0][:shared]))), fused(chain[shared:] for chain in group)
        found |= {chain: trunk + rests[chain[shared:]] for chain in group}
    return found


def _scaled_once(chain: Chain) -> Chain:
    """Rows needn't be scaled to length 1 before a projection if they are after it."""
    kinds = [type(layer) for layer in chain]
    return tuple(layer for k, layer in enumerate(chain) if kinds[k : k + 3] != [UnitLength, Project, UnitLength])


def _reduced(chain: Chain) -> Chain:
    """On wide rows, imputing and scaling take half as long as the projection that follows."""
    if [type(layer) for layer in chain[:3]] != [Encode, Rescale, Project] or chain[0].parts or chain[0].impute.flagged:
        return chain
    fill, center, scale, matrix = (values.astype(np.float64) for layer in chain[:3] for values in layer.get_weights())
    usual = np.abs(center * scale).max() < NEAR_ZERO and np.all((scale == 0) | (np.abs(np.log10(scale + 1e-99)) < 15))
    if len(fill) <= WIDE or not usual:
        return chain
    reach, matrix = LIMIT / np.where(scale > 0, scale, 1), scale[:, None] * matrix
    reduce = Reduce([], chain[0].impute, chain[0].column_names, sizes=matrix.shape)
    return (reduce.holding(len(fill), center - reach, center + reach, matrix, center @ matrix, fill), *chain[3:])


def _shortened(chain: Chain) -> Chain:
    """A `Rescale` before the first `Project` stays, since it keeps large raw values from overflowing."""
    start = next((k for k, layer in enumerate(chain) if type(layer) is Project), None)
    if start is None:
        return chain
    matrix, end = chain[start].get_weights()[0].astype(np.float64), start + 1
    center = np.zeros(matrix.shape[1])
    for layer in chain[end:]:
        if type(layer) is Rescale:
            shift, scale = layer.get_weights()
            matrix, center = matrix * scale, (center + shift) * scale
        elif type(layer) is Project and len(matrix) * layer.units <= matrix.size + layer.matrix.shape.num_elements():
            matrix, center = matrix @ layer.get_weights()[0], center @ layer.get_weights()[0]
        else:
            break
        end += 1
    if end == start + 1:
        return chain[:end] + _shortened(chain[end:])
    width = matrix.shape[1]
    merged = (Project(width).holding(len(matrix), matrix), Rescale().holding(width, center, np.ones(width)))
    return chain[:start] + merged[: 1 + bool(center.any())] + _shortened(chain[end:])
