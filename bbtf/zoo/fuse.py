"""Multiplies out the linear layers that follow each other in fitted chains, so that the model does less work."""

from collections.abc import Iterable

import numpy as np
import tf_keras

from bbtf.layers import Project, Rescale
from bbtf.training import Chain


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
        trunk, rests = _shortened(group[0][:shared]), fused(chain[shared:] for chain in group)
        found |= {chain: trunk + rests[chain[shared:]] for chain in group}
    return found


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
