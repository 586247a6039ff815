"""Settings that make a GPU give the CPU's answers, and leave its memory to others."""

import os

import tensorflow as tf


def configure_gpus(*, deterministic: bool = False) -> None:
    """TensorFlow keeps these settings for the whole process, so nothing is changed where there is no GPU."""
    if not tf.config.list_physical_devices("GPU"):
        return
    # Unlike `set_memory_growth`, the variable doesn't raise if the caller has already used the GPU.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # TF32 rounds the factors of a matrix product to 10 bits, which moves a kernel model's probabilities.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if deterministic:
        if tf.compat.v1.get_seed(None) == (None, None):  # Under determinism, a random op with no seed raises.
            tf.random.set_seed(0)
        tf.config.experimental.enable_op_determinism()
