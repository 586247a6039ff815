"""Starts TensorFlow without its chatter."""

import gc
import logging
import os
import sys

UNNEEDED = ("tf_keras.src.optimizers", "scipy.sparse", "h5py")
"""TensorFlow imports these if it can. Running a SavedModel needs none of them, and training imports them itself."""


def start_tensorflow() -> None:
    """Its first lines go to file descriptor 2 before any log level applies, so that is redirected meanwhile."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")  # Or TensorFlow imports Keras 3, and matplotlib with it.
        if sys.platform != "win32":  # Linking symbols on first use halves the time that its libraries take to load.
            sys.setdlopenflags(os.RTLD_LAZY)
        stderr, hidden = os.dup(2), [name for name in UNNEEDED if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        gc.disable()  # Modules live to the end, and searching them for garbage would take a third of a short command.
        try:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), 2)
                import tensorflow as tf

                tf.config.list_physical_devices()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            gc.freeze()
            gc.enable()
            for name in hidden:
                del sys.modules[name]
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
