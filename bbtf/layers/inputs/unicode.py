"""Unicode normalization from stock TensorFlow ops, so that é is one character however a client spells it."""

import functools
import unicodedata

import numpy as np
import tensorflow as tf

_BITS = 21
_LEAD, _VOWEL, _TAIL, _SYLLABLE = 0x1100, 0x1161, 0x11A7, 0xAC00
"""Where Korean letters and syllables start. A formula joins these, which keeps them out of the tables."""
_LONGEST = 4


def composed(strings: tf.Tensor) -> tf.Tensor:
    """Valid UTF-8, equal for all spellings of a text. It is NFC, except that a mark joins only its direct neighbor."""
    places = tf.where(tf.strings.regex_full_match(strings, _needs_work()))

    def normalized() -> tf.Tensor:
        decoded = tf.strings.unicode_decode(tf.gather_nd(strings, places), "UTF-8")
        codes, text = _decomposed(tf.cast(decoded.values, tf.int64), decoded.value_rowids())
        codes, text = tf.while_loop(lambda *_: True, _joined, (codes, text), maximum_iterations=_LONGEST - 1)
        texts = tf.RaggedTensor.from_value_rowids(tf.cast(codes, tf.int32), text, decoded.nrows(), validate=False)
        return tf.tensor_scatter_nd_update(strings, places, tf.strings.unicode_encode(texts, "UTF-8"))

    return tf.cond(tf.size(places) > 0, normalized, lambda: strings)


def _decomposed(codes: tf.Tensor, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each character's parts, with the marks on one letter in their canonical order."""
    parts = _look_up("parts", codes, tf.pad(codes[:, None], [[0, 0], [0, _LONGEST - 1]], constant_values=-1))
    codes, text = tf.boolean_mask(parts, parts >= 0), tf.gather(text, tf.where(parts >= 0)[:, 0])
    rank = _look_up("ranks", codes, tf.zeros_like(codes)[:, None])[:, 0]
    letter = text + tf.cumsum(tf.cast(rank == 0, tf.int64))
    return tf.gather(codes, tf.argsort(256 * letter + rank, stable=True)), text


def _joined(codes: tf.Tensor, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Replaces each pair of neighbors that has a character of its own."""
    after = tf.where(tf.roll(text, -1, 0) == text, tf.concat([codes[1:], [0]], 0), 0)
    lead, vowel, tail, syllable = codes - _LEAD, after - _VOWEL, after - _TAIL, codes - _SYLLABLE
    joined = _look_up("pairs", codes * 2**_BITS + after, codes[:, None])[:, 0]
    joined = tf.where((lead // 19 == 0) & (vowel // 21 == 0), _SYLLABLE + 588 * lead + 28 * vowel, joined)
    joined = tf.where((syllable // 11_172 == 0) & (syllable % 28 == 0) & ((tail - 1) // 27 == 0), codes + tail, joined)
    kept = tf.roll(joined == codes, 1, 0)
    return tf.boolean_mask(joined, kept), tf.boolean_mask(text, kept)


def _look_up(name: str, keys: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
    known, values = map(tf.constant, _tables()[name])
    place = tf.searchsorted(known[:-1], keys)
    return tf.where((tf.gather(known, place) == keys)[:, None], tf.cast(tf.gather(values, place), tf.int64), default)


@functools.cache
def _needs_work() -> str:
    """The pattern of a text with a mark, a Korean letter or a character that NFC replaces. Most texts have none."""
    replaced = (chr(code) for code in _tables()["parts"][0] if not unicodedata.is_normalized("NFC", chr(code)))
    return rf"(?s).*[\pM\x{{1161}}-\x{{11c2}}{''.join(replaced)}].*"


@functools.cache
def _tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Sorted keys, and a row of values for each."""
    tables: dict[str, dict[int, list[int]]] = {"parts": {}, "ranks": {}, "pairs": {}}
    for code, character in enumerate(map(chr, range(0x30000))):
        if rank := unicodedata.combining(character):
            tables["ranks"][code] = [rank]
        if (pair := unicodedata.decomposition(character).split()) and not pair[0].startswith("<"):
            tables["parts"][code] = [*map(ord, unicodedata.normalize("NFD", character)), -1, -1, -1][:_LONGEST]
            if unicodedata.is_normalized("NFC", character):
                tables["pairs"][int(pair[0], 16) * 2**_BITS + int(pair[1], 16)] = [code]
    rows = {name: zip(*sorted(table.items()), strict=True) for name, table in tables.items()}
    return {name: (np.array(keys, np.int64), np.array(values, np.int32)) for name, (keys, values) in rows.items()}
