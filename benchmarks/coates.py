"""The experiments of Coates, Lee and Ng (2011) with the patch recipes. Each prints a table.

    python benchmarks/coates.py effects cifar10     whitening, feature count, stride and patch size, at a small size
    python benchmarks/coates.py learners cifar10    the learners side by side, at a small size
    python benchmarks/coates.py speed cifar10       the encoder against a plain XLA one, with 1,600 centroids
    python benchmarks/coates.py paper smallnorb     configs/coates-*.toml on all images

DATA is a TFDS image set, or a task folder: see make_task.py. NORB's two views become two channels of 32 by 32 pixels.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from make_task import make_task, write_task
from score import measure

import bbtf
from bbtf.datasets import open_dataset
from bbtf.layers.patches import PatchPool

SMALL = {"units": 200}
TRAIN_IMAGES, TEST_IMAGES = 10_000, 5000
CHANGES = {"whiten": ["off", "zca"], "units": [50, 100, 400], "stride": [2, 4, 8], "size": [4, 8, 12]}
STUDIES: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "effects": [("patch-kmeans", {})] + [("patch-kmeans", {key: value}) for key in CHANGES for value in CHANGES[key]],
    "learners": [("patch-kmeans", {"code": code}) for code in ("triangle", "hard")]
    + [(f"patch-{name}", {}) for name in ("sparse-ae", "sparse-rbm", "gmm", "sparse-filter")],
}


def write_norb(folder: Path, data_dir: Path | None) -> None:
    def split(name: str) -> tuple[np.ndarray, np.ndarray]:
        examples = builder.as_dataset(split=name, batch_size=256).as_numpy_iterator()
        pairs = [(shrunk(np.concatenate([e["image"], e["image2"]], axis=3)), e["label_category"]) for e in examples]
        return np.concatenate([x for x, _ in pairs]), np.concatenate([y for _, y in pairs])

    def shrunk(images: np.ndarray) -> np.ndarray:
        return tf.image.resize(images, (32, 32), "area").numpy()

    builder = open_dataset("smallnorb", data_dir)
    x, y = split("train")
    write_task(folder, x, y, x[:0], *split("test"))


def first_images(task: Path) -> list[np.ndarray]:
    with np.load(task / "labeled.npz") as labeled:
        train = [labeled[key][:TRAIN_IMAGES] for key in "xy"]
    return train + [np.load(task / f"{name}.npy")[:TEST_IMAGES] for name in ("test", "test_labels")]


def study(task: Path, runs: list[tuple[str, dict[str, Any]]]) -> None:
    x, y, test, truth = first_images(task)
    print("| Recipe | Change | Accuracy, % | Seconds | Processor seconds |\n| --- | --- | --- | --- | --- |")
    for name, change in runs:
        start, used = time.perf_counter(), time.process_time()
        model = bbtf.Classifier(name, settings=SMALL | change).fit(x, y)
        times = f"{time.perf_counter() - start:.0f} | {time.process_time() - used:.0f}"
        changed = ", ".join(f"`{key}={value}`" for key, value in change.items())
        print(f"| `{name}` | {changed} | {100 * model.score(test, truth):.1f} | {times} |", flush=True)


def plain_encoder(layer: PatchPool) -> Callable[[np.ndarray], tf.Tensor]:
    """The same features as one would first write them: a whole batch at once, compiled by XLA."""
    *front, last = layer.encoder

    @tf.function(jit_compile=True)
    def encode(images: tf.Tensor) -> tf.Tensor:
        x = tf.image.extract_patches(images, [1, layer.size, layer.size, 1], [1] * 4, [1] * 4, "VALID")
        for step in front:
            x = step(x)
        products = tf.einsum("nijd,kd->nijk", x, last.centers)
        squares = tf.reduce_sum(x**2, -1, keepdims=True) - 2 * products + tf.reduce_sum(last.centers**2, -1)
        distances = tf.sqrt(tf.maximum(squares, 0))
        codes = tf.nn.relu(tf.reduce_mean(distances, -1, keepdims=True) - distances)
        down, across = ((slice((side + 1) // 2), slice((side + 1) // 2, side)) for side in x.shape[1:3])
        return tf.concat([tf.reduce_sum(codes[:, rows, columns], (1, 2)) for rows in down for columns in across], 1)

    return encode


def speed(task: Path, count: int = 128) -> None:
    """Both encoders get the same dictionary and images. The plain one is timed at its best batch size."""
    x, y, *_ = first_images(task)
    print("| Whitening | Encoder | Batch | ms an image | Processor ms |\n| --- | --- | --- | --- | --- |")
    for whiten in ("zca", "pca"):
        model = bbtf.Classifier("patch-kmeans", settings={"whiten": whiten, "passes": 1}).fit(x[:100], y[:100])
        layer = next(layer for layer in model.keras_model_.layers if isinstance(layer, PatchPool))
        images, plain = ((x[:count] - x.mean()) / x.std()).astype(np.float32), plain_encoder(layer)
        np.testing.assert_allclose(layer(images[:4]), plain(images[:4]), rtol=1e-3, atol=1e-2)
        for name, encode, batches in (("plain XLA", plain, (1, 4, 16, 64)), ("`PatchPool`", layer, (count,))):
            wall, used, batch = min((*timed(encode, images, batch), batch) for batch in batches for _ in range(2))
            print(f"| {whiten} | {name} | {batch} | {wall:.2f} | {used:.2f} |", flush=True)


def timed(encode: Callable[[np.ndarray], tf.Tensor], images: np.ndarray, batch: int) -> tuple[float, float]:
    """Milliseconds an image, by the clock and of the processors, once it is compiled."""
    encode(images[:batch])
    start, used = time.perf_counter(), time.process_time()
    for first in range(0, len(images), batch):
        encode(images[first : first + batch]).numpy()
    return 1000 * (time.perf_counter() - start) / len(images), 1000 * (time.process_time() - used) / len(images)


def paper(task: Path) -> None:
    print("| Config | Accuracy, % | Seconds | Processor seconds | Peak GiB |\n| --- | --- | --- | --- | --- |")
    for config in sorted((Path(__file__).parents[1] / "configs").glob("coates-*.toml")):
        print(f"| `{config.name}` {measure(task, str(config), [])}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=[*STUDIES, "speed", "paper"])
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="where TFDS keeps its builds")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if Path(args.data).is_dir():
            folder = Path(args.data)
        elif args.data == "smallnorb":
            write_norb(folder, args.data_dir)
        else:
            make_task(args.data, folder, data_dir=args.data_dir)
        if args.study in STUDIES:
            study(folder, STUDIES[args.study])
        else:
            (speed if args.study == "speed" else paper)(folder)
