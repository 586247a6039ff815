"""Image files' bytes, and arrays of any size, as square RGB images with values from 0 to 255."""

from functools import partial
from typing import Any

import tensorflow as tf

from bbtf.data.limits import IMAGE_PIXELS, IMAGE_SIDE
from bbtf.layers.base import Layer

JPEG_RATIOS = (1, 2, 4, 8)
"""The factors by which a JPEG can be shrunk while it is decoded, which is much quicker than afterwards."""
HEADER_BYTES = 32
EXIF_BYTES = 2**16
ORIENTATION = 0x0112
"""The EXIF tag."""
_BEFORE_EXIF = r"^\C*?(?:Exif\x00\x00|eXIf|EXIF\C\C\x00\x00(?:Exif\x00\x00)?)"
"""All up to the EXIF data in a JPEG, a PNG or a WebP. `\\C` is any byte."""


class Decode(Layer):
    """Maps an input of JPEG, PNG or WebP files' bytes to rows by `size` by `size` by 3.

    Args:
        column: The input's name.
        size: The side of the square that each image is resized to, in pixels.
    """

    slow = True

    def __init__(self, column: str, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.column, self.size = column, size
        files = tf.TensorSpec([None], tf.string)
        self._traced = tf.function(partial(decoded, size=size), input_signature=[files], autograph=False)

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        return self._traced(inputs[self.column])


def decoded(files: tf.Tensor, size: int) -> tf.Tensor:
    """Upright, and on white where they are transparent. An empty string is a missing image, and is all white."""
    square = tf.TensorSpec([size, size, 3])
    return tf.map_fn(partial(_decoded, size=size), files, fn_output_signature=square, parallel_iterations=2)


def resized(images: tf.Tensor, size: int) -> tf.Tensor:
    """Takes 1 to 4 channels: gray or RGB, each with or without alpha. The whole image is kept, and may be stretched."""
    channels = tf.shape(images)[3]
    colors = tf.cond(channels % 2 == 0, lambda: _on_white(images), lambda: images)
    # An encoder recognizes tiny images far better if they are enlarged with a sharp kernel.
    square = tf.image.resize(colors, [size, size], "lanczos5", antialias=True)
    return tf.ensure_shape(square + tf.zeros(3), [None, size, size, 3])


def _on_white(images: tf.Tensor) -> tf.Tensor:
    if images.dtype.is_floating:
        return 255 - (255 - images[..., :-1]) * (images[..., -1:] / 255)
    # Whole numbers of 16 bits keep a large file's copies small.
    ink, alpha = tf.cast(255 - images[..., :-1], tf.uint16), tf.cast(images[..., -1:], tf.uint16)
    return 255 - tf.cast((ink * alpha + 127) // 255, tf.uint8)


def _decoded(file: tf.Tensor, size: int) -> tf.Tensor:
    def holds(start: int, mark: bytes) -> tf.Tensor:
        return tf.strings.substr(header, start, len(mark)) == mark

    header = tf.strings.substr(file, 0, HEADER_BYTES) + b" " * HEADER_BYTES
    formats = [holds(0, b"\xff\xd8\xff"), holds(0, b"\x89PNG"), holds(0, b"RIFF") & holds(8, b"WEBP"), file == ""]
    readers = [partial(_jpeg, file, size), partial(_png, file), partial(_webp, file), partial(_blank, file)]
    pixels = tf.switch_case(tf.argmax(tf.stack([*formats, True]), output_type=tf.int32), [*readers, readers[-1]])
    return _upright(resized(tf.ensure_shape(pixels, [None] * 3)[None], size)[0], _orientation(file))


def _blank(file: tf.Tensor) -> tf.Tensor:
    with tf.control_dependencies([tf.Assert(file == "", ["an image must be a JPEG, PNG or WebP file"])]):
        return tf.identity(tf.constant(255, tf.uint8, [1, 1, 3]))


def _jpeg(file: tf.Tensor, size: int) -> tf.Tensor:
    sides = tf.image.extract_jpeg_shape(file, tf.int64)[:2]
    decode = partial(tf.io.decode_jpeg, _limited(file, sides), channels=3, dct_method="INTEGER_ACCURATE")
    # Twice the pixels that are needed leave the last word to the better filter of `resized`.
    choice = tf.reduce_sum(tf.cast(tf.reduce_min(sides) >= [2 * size * ratio for ratio in JPEG_RATIOS[1:]], tf.int32))
    return tf.switch_case(choice, [partial(decode, ratio=ratio) for ratio in JPEG_RATIOS])


def _png(file: tf.Tensor) -> tf.Tensor:
    header = _bytes(file, HEADER_BYTES)
    decode = partial(tf.io.decode_png, _limited(file, _numbers(header, [16, 20], 4, big_endian=True)))
    # Asked for 4 channels, TensorFlow makes a PNG of under 8 bits almost wholly transparent.
    return tf.cond(header[24] < 8, partial(decode, channels=0), partial(decode, channels=4))


def _webp(file: tf.Tensor) -> tf.Tensor:
    """Each of the three kinds of WebP has its size in another place."""
    header = _bytes(file, HEADER_BYTES)
    lossless, extended = header[15] == ord("L"), header[15] == ord("X")
    sides = _numbers(header, [26, 28], 2) % 2**14
    sides = tf.where(lossless, _numbers(header, [21], 4) // [1, 2**14] % 2**14 + 1, sides)
    sides = tf.where(extended, _numbers(header, [24, 27], 3) + 1, sides)
    with tf.control_dependencies([tf.Assert(~extended | (header[20] // 2 % 2 == 0), ["an image is animated"])]):
        return tf.raw_ops.DecodeWebP(contents=_limited(file, sides))[0]


def _limited(file: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """The file, once its header shows that it is safe to decode."""
    small = (tf.reduce_max(sides) <= IMAGE_SIDE) & (tf.reduce_prod(sides) <= IMAGE_PIXELS)
    problem = f"an image may have {IMAGE_PIXELS:,} pixels, and {IMAGE_SIDE:,} along a side, but one has the sides"
    with tf.control_dependencies([tf.Assert(small, [problem, sides])]):
        return tf.identity(file)


def _orientation(file: tf.Tensor) -> tf.Tensor:
    """From 1 to 8, as EXIF numbers them. It is 1 if the file has none."""
    exif = _bytes(tf.strings.regex_replace(file, _BEFORE_EXIF, "", replace_global=False), EXIF_BYTES)
    number = partial(_numbers, exif, big_endian=exif[0] == ord("M"))
    directory = number([4], 4)[0]
    entries = directory + 2 + 12 * tf.range(number([directory], 2)[0])
    values = number(entries + 8, 2)
    found = (number([2], 2) == 42) & (number(entries, 2) == ORIENTATION) & (values <= 8)
    return tf.maximum(tf.reduce_max(tf.where(found, values, 1)), 1)


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def among(*orientations: int) -> tf.Tensor:
        return tf.reduce_any(orientation == orientations)

    image = tf.transpose(image, tf.where(among(5, 6, 7, 8), [1, 0, 2], [0, 1, 2]))
    flips = tf.stack([among(3, 4, 7, 8), among(2, 3, 6, 7), False])
    return tf.raw_ops.Reverse(tensor=image, dims=flips)


def _bytes(file: tf.Tensor, count: int) -> tf.Tensor:
    """The first `count`, padded with zeros."""
    return tf.io.decode_raw(file[None], tf.uint8, fixed_length=count)[0]


def _numbers(data: tf.Tensor, starts: Any, size: int, big_endian: bool | tf.Tensor = False) -> tf.Tensor:
    """The unsigned numbers of `size` bytes that begin at `starts`."""
    steps = tf.range(size, dtype=tf.int64)
    places = tf.minimum(tf.cast(starts, tf.int64)[:, None] + steps, tf.size(data, tf.int64) - 1)
    digits = tf.cast(tf.gather(data, places), tf.int64)
    return tf.reduce_sum(digits * 256 ** tf.where(big_endian, steps[::-1], steps), axis=1)
