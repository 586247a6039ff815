"""Random numbers for training steps."""

import tensorflow as tf

_GOLDEN = 0x9E3779B9


def _mix(bits: tf.Tensor) -> tf.Tensor:
    """The 32-bit finalizer of MurmurHash3."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift)) * tf.constant(factor, tf.uint32)
    return tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, 16))


class Noise:
    """Each number is a hash of the row's key, the draw's number and the column.

    So a row gets the same noise on whichever replica it lands, and XLA fuses the draw into the operation that uses it.
    """

    def __init__(self, keys: tf.Tensor) -> None:
        self.keys = tf.cast(keys, tf.uint32)
        self.draws = 0

    @classmethod
    def fresh(cls, like: tf.Tensor) -> "Noise":
        """For the rows of `like`, from TensorFlow's own generator."""
        return cls(tf.random.uniform(tf.shape(like)[:1], maxval=2**31 - 1, dtype=tf.int32))

    def _bits(self, width: int) -> tf.Tensor:
        self.draws += 1
        rows = _mix(self.keys + tf.constant(self.draws * _GOLDEN % 2**32, tf.uint32))
        columns = tf.cast(tf.range(width), tf.uint32) * tf.constant(_GOLDEN, tf.uint32)
        return _mix(rows[:, None] + columns)

    def uniform(self, width: int) -> tf.Tensor:
        """Rows by `width`, in [0, 1)."""
        return tf.cast(tf.cast(tf.bitwise.right_shift(self._bits(width), 8), tf.int32), tf.float32) / 2**24

    def normal(self, width: int) -> tf.Tensor:
        """Rows by `width`, with mean 0 and variance 1: the sum of four random bytes, which is close to Gaussian."""
        bits = self._bits(width)
        total = sum(tf.bitwise.bitwise_and(tf.bitwise.right_shift(bits, shift), 255) for shift in (0, 8, 16, 24))
        return (tf.cast(tf.cast(total, tf.int32), tf.float32) - 510) / ((256**2 - 1) / 3) ** 0.5

    def jitter(self, x: tf.Tensor, length: tf.Tensor | float) -> tf.Tensor:
        """Each row moved by about `length` in a random direction."""
        return x + self.normal(x.shape[-1]) * (length / x.shape[-1] ** 0.5)

    def dropout(self, x: tf.Tensor, rate: float) -> tf.Tensor:
        return tf.where(self.uniform(x.shape[-1]) < rate, 0.0, x / (1 - rate)) if rate else x
