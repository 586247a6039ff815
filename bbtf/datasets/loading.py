"""Any TFDS classification set as training data."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_datasets as tfds

from bbtf.data import ReadOptions, TrainingData, from_arrays
from bbtf.data.names import listed
from bbtf.data.spool import stack
from bbtf.datasets.builds import open_dataset
from bbtf.errors import InputError

log = logging.getLogger(__name__)

POOL_SPLITS = ("unlabeled", "unlabelled", "unsupervised")
SIDE = 64
"""Images whose sizes vary are resized to this many pixels a side."""
BATCH_ROWS = 256

Features = dict[str, Any]
"""TFDS's description of each feature, by its path, as in `features/age`."""


def load_dataset(name: str, data_dir: Path | None = None) -> TrainingData:
    """The labeled rows are the split `train`, and the pool is the unlabeled splits. No other split is read."""
    builder = open_dataset(name, data_dir)
    x, y = read_split(builder, "train")
    label = _roles(builder)[1]
    names = _as_column(y, _leaves(builder.info.features)[label])
    return from_arrays(x, names, read_pool(builder), ReadOptions(unlabeled_value="none"))


def read_pool(builder: tfds.core.DatasetBuilder) -> list[Any]:
    return [read_split(builder, split)[0] for split in POOL_SPLITS if split in builder.info.splits]


def read_split(builder: tfds.core.DatasetBuilder, split: str) -> tuple[Any, np.ndarray]:
    """The inputs in their stored order, as an array or a frame; and the labels as stored, such as class indices."""
    if split not in builder.info.splits:
        raise InputError(f"{builder.name} has no split {split!r}, only {listed(list(builder.info.splits))}.")
    (inputs, label), features = _roles(builder), _leaves(builder.info.features)
    arrays = _read(builder, split, {path: features[path] for path in (*inputs, label)})
    if len(inputs) == 1 and arrays[inputs[0]].ndim > 1:
        return arrays[inputs[0]], arrays[label]
    columns = {}
    for path in inputs:
        name, values = path.removeprefix("features/"), arrays[path]
        if values.ndim == 1:
            columns[name] = _as_column(values, features[path])
        else:
            columns |= {f"{name}_{index}": column for index, column in enumerate(values.reshape(len(values), -1).T)}
    return pd.DataFrame(columns), arrays[label]


def _leaves(tree: Any, prefix: str = "") -> Features:
    """Flattens nested features, or a nested example."""
    if not isinstance(tree, dict | tfds.features.FeaturesDict):
        return {prefix: tree}
    branches = (_leaves(branch, f"{prefix}/{key}" if prefix else key) for key, branch in tree.items())
    return {path: leaf for leaves in branches for path, leaf in leaves.items()}


def _roles(builder: tfds.core.DatasetBuilder) -> tuple[list[str], str]:
    """The inputs and the label: the supervised keys, or else the one class label and the image or all the rest."""
    features = _leaves(builder.info.features)

    def under(keys: Any) -> list[str]:
        return [path for key in tf.nest.flatten(keys) for path in features if key in (path, path.split("/")[0])]

    def of_type(kind: type) -> list[str]:
        return [path for path, feature in features.items() if isinstance(feature, kind)]

    if keys := builder.info.supervised_keys:
        inputs, labels = under(keys[0]), under(keys[1])
    else:
        labels = under("label") or of_type(tfds.features.ClassLabel)
        inputs = of_type(tfds.features.Image)[:1] or [path for path in features if path not in labels]
    if len(labels) != 1 or features[labels[0]].shape != () or not inputs:
        raise InputError(f"{builder.name} is not a classification set: it needs inputs, and one label for each row.")
    for path in inputs:
        shape = features[path].shape
        if not isinstance(shape, tuple) or None in (shape[2:] if _is_image(features[path]) else shape):
            raise InputError(f"{builder.name}: the feature {path!r} varies in size, and rows must have one size.")
    return inputs, labels[0]


def _is_image(feature: Any) -> bool:
    return isinstance(feature, tfds.features.Image)


def _read(builder: tfds.core.DatasetBuilder, split: str, features: Features) -> dict[str, np.ndarray]:
    """One array for each feature. The first, if it is an image or a tensor, may be mapped from a temporary file."""
    first, pieces = next(iter(features)), defaultdict(list)

    def blocks() -> Iterator[np.ndarray]:
        for batch in _batches(builder, split, features):
            yield batch.pop(first)
            for path, values in batch.items():
                pieces[path].append(values)

    try:
        is_tensor = features[first].shape != () and features[first].np_dtype not in (np.str_, object)
        rows = stack(blocks()) if is_tensor else np.concatenate(list(blocks()))
    except InputError:
        raise
    except (tf.errors.OpError, ValueError):
        rows = np.zeros(0)
    if not len(rows) or len(rows) != builder.info.splits[split].num_examples:
        raise InputError(
            f"The build in {builder.data_dir} is truncated or damaged: its split {split!r} lacks rows. "
            "Delete that folder, and build it again."
        )
    return {first: rows} | {path: np.concatenate(own) for path, own in pieces.items()}


def _batches(builder: tfds.core.DatasetBuilder, split: str, features: Features) -> Iterator[dict[str, np.ndarray]]:
    resized = [path for path, feature in features.items() if _is_image(feature) and None in feature.shape]
    if resized:
        log.info("%s's images may vary in size, so they are resized to %d by %d.", builder.name, SIDE, SIDE)

    def chosen(example: Any) -> dict[str, tf.Tensor]:
        values = {path: value for path, value in _leaves(example).items() if path in features}
        for path in resized:
            values[path] = tf.saturate_cast(tf.image.resize(values[path], (SIDE, SIDE), "area"), values[path].dtype)
        return values

    in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    examples = builder.as_dataset(split=split, read_config=in_order)
    return examples.map(tf.autograph.experimental.do_not_convert(chosen)).batch(BATCH_ROWS).as_numpy_iterator()


def _as_column(values: np.ndarray, feature: Any) -> np.ndarray:
    """Class indices become names, with None for -1, and bytes become text."""
    if isinstance(feature, tfds.features.ClassLabel) and feature.num_classes:
        return np.array([*feature.names, None], object)[values]
    if values.dtype == object:
        return np.array([value.decode(errors="replace") for value in values], object)
    return values
