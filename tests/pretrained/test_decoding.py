"""Decoding inside the graph, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from bbtf.layers import Decode

SIZE = 16


@pytest.fixture(scope="module")
def decode():
    layer = Decode("image", SIZE)
    return lambda *files: layer({"image": tf.constant(files, tf.string)}).numpy()


def encoded(image, format, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def picture(width=SIZE, height=SIZE):
    down, across = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return Image.fromarray(np.uint8(255 * np.dstack([down, across, down * across, 1 - across / 2])))


def expected(file):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(on_white.resize((SIZE, SIZE), Image.Resampling.LANCZOS))


@pytest.mark.parametrize(
    "format, mode, options",
    [
        *(("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")),
        ("JPEG", "RGB", {"progressive": True}),
        *(("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("PNG", "P", {"bits": 2}),
        ("PNG", "RGB", {"transparency": (0, 0, 0)}),
        ("PNG", "L", {"transparency": 0}),
        *(("WEBP", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)),
    ],
)
def test_formats_and_modes(decode, format, mode, options):
    file = encoded(picture().convert(mode), format, **options)
    np.testing.assert_allclose(decode(file)[0], expected(file), atol=1.5)


def test_sixteen_bits(decode):
    file = encoded(Image.fromarray(np.full((5, 5), 100 * 257, np.uint16)), "PNG")
    np.testing.assert_allclose(decode(file), 100, atol=0.01)


@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.integers(0, 9), st.sampled_from("<>"), *[st.integers(20, 300)] * 2)
def test_any_size_is_turned_upright(decode, format, orientation, endian, width, height):
    exif = Image.Exif()
    exif.endian, exif[0x010F], exif[0x0112] = endian, "a camera's maker", orientation
    file = encoded(picture(width, height).convert("RGB"), format, exif=exif.tobytes(), quality=95)
    np.testing.assert_allclose(decode(file)[0], expected(file), atol=8)


@given(st.binary(max_size=60))
def test_damaged_exif_is_passed_over(decode, damage):
    file = encoded(Image.new("L", (8, 8), 90), "JPEG", exif=b"Exif\0\0MM\0*" + damage)
    np.testing.assert_allclose(decode(file), 90, atol=1)


def test_a_missing_image_is_white(decode):
    np.testing.assert_allclose(decode(b""), 255, atol=0.01)
    assert decode().shape == (0, SIZE, SIZE, 3)


def claiming(kind, width, height):
    """A small file whose header claims this size."""
    image = picture() if kind == "VP8X" else picture().convert("RGB")
    file = bytearray(encoded(image, "WEBP" if "VP8" in kind else kind, lossless=kind == "VP8L"))
    if kind == "JPEG":
        struct.pack_into(">HH", file, file.index(b"\xff\xc0") + 5, height, width)
    elif kind == "PNG":
        struct.pack_into(">II", file, 16, width, height)
        struct.pack_into(">I", file, 29, zlib.crc32(file[12:29]))
    elif kind == "VP8 ":
        struct.pack_into("<HH", file, 26, width, height)
    elif kind == "VP8L":
        struct.pack_into("<I", file, 21, width - 1 | (height - 1) << 14)
    else:
        file[24:30] = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    return bytes(file)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "VP8 ", "VP8L", "VP8X"])
def test_a_bomb_is_refused_by_its_header(decode, kind):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"may have 67,108,864 pixels.*(9000 9001|9001 9000)"):
        decode(claiming(kind, 9000, 9001))


def test_other_refusals(decode):
    animation = encoded(picture(), "WEBP", save_all=True, append_images=[picture().rotate(90)])
    for file, message in [
        (claiming("PNG", 40_000, 1), "30,000 along a side"),
        (animation, "is animated"),
        (encoded(picture(), "GIF"), "must be a JPEG, PNG or WebP"),
        (b"x", "must be a JPEG, PNG or WebP"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            decode(file)
