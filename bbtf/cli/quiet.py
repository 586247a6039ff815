"""Starts TensorFlow without its chatter."""

import gc
import logging
import os
import sys


def start_tensorflow() -> None:
    """Its first lines are written to file descriptor 2 before any log level applies, so that is shut meanwhile."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if first := "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")  # or TensorFlow imports Keras 3, and matplotlib with it
        gc.disable()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import tensorflow as tf

            tf.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        if first:  # modules stay to the end, so searching them for garbage is wasted: a third of a short command
            gc.freeze()
            gc.enable()
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
