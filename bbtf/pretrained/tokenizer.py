"""BERT's WordPiece tokenizer, in ops that every TensorFlow server has."""

import unicodedata
from functools import cache
from typing import Any, Self

import numpy as np
import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.inputs.strings import find, fingerprint

LONGEST_WORD = 100
"""In characters. A longer word is one unknown token."""
BYTES_A_TOKEN = 128
"""So many bytes of a text are read for each token that is kept, which bounds the work on a huge one."""
SPELLING = 4
"""No character decomposes into more characters than this."""

_SPACE = r"[\t\n\r\pZ]"
_CONTROL = r"[\p{Cc}\p{Cf}\p{Co}\x{fffd}]"
_PUNCTUATION = r"!-/:-@\[-`{-~\pP"
_CHINESE = (
    r"\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}"
    r"\x{20000}-\x{2a6df}\x{2a700}-\x{2b81f}\x{2b920}-\x{2ceaf}\x{2f800}-\x{2fa1f}"
)


class WordPiece(Layer):
    """Maps strings to ragged token ids, from [CLS] to [SEP]. `WordPiece.of` makes one from a vocabulary.

    Args:
        entries: The size of the vocabulary.
        respelled: How many characters are changed by lower-casing and stripping accents.
        longest: The bytes of the longest piece.
        special: The ids of [CLS], [SEP] and [UNK].
        most: The tokens of a text at most, with [CLS] and [SEP]. The rest is cut off.
        strip_accents: Whether combining marks are dropped.
        split_chinese: Whether each Chinese character is a word.
    """

    def __init__(
        self,
        entries: int,
        respelled: int,
        longest: int,
        special: tuple[int, ...],
        most: int,
        strip_accents: bool,
        split_chinese: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.entries, self.respelled, self.longest, self.special = entries, respelled, longest, tuple(special)
        self.most, self.strip_accents, self.split_chinese = most, strip_accents, split_chinese
        # Each table has a last entry for all that is not in it: see `find`.
        self.vocabulary = self.fixed("vocabulary", entries + 1, dtype="int64")
        self.ids = self.fixed("ids", entries + 1, dtype="int32")
        self.characters = self.fixed("characters", respelled + 1, dtype="int32")
        self.spellings = self.fixed("spellings", respelled + 1, SPELLING, dtype="int32")

    @classmethod
    def of(
        cls,
        vocabulary: dict[str, int],
        special: tuple[int, ...],
        *,
        most: int,
        lower: bool = True,
        strip_accents: bool = True,
        split_chinese: bool = True,
    ) -> Self:
        """`vocabulary` gives each piece's id. A piece that goes on with a word starts with ##."""
        keys, (characters, spellings) = fingerprint(list(vocabulary)).numpy(), _respellings(lower, strip_accents)
        order, longest = np.argsort(keys), max(len(piece.encode()) for piece in vocabulary)
        layer = cls(len(keys), len(characters) - 1, longest, special, most, strip_accents, split_chinese)
        layer.vocabulary.assign(np.append(keys[order], np.iinfo(np.int64).max))
        layer.ids.assign(np.append(np.array(list(vocabulary.values()))[order], -1))
        layer.characters.assign(characters)
        layer.spellings.assign(spellings)
        return layer

    def call(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = self._words(texts)
        distinct, index = tf.unique(words.values)
        pieces = tf.gather(self._pieces(distinct), index)
        splits = tf.gather(pieces.row_splits, words.row_splits)
        ids = tf.RaggedTensor.from_row_splits(pieces.values, splits, validate=False)
        first, last = (tf.fill([tf.size(texts), 1], token) for token in self.special[:2])
        return tf.concat([first, ids[:, : self.most - 2], last], axis=1)

    def _words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        texts = tf.strings.unicode_transcode(tf.strings.substr(texts, 0, BYTES_A_TOKEN * self.most), "UTF-8", "UTF-8")
        texts = self._respelled(tf.strings.regex_replace(tf.strings.regex_replace(texts, _SPACE, " "), _CONTROL, ""))
        if self.strip_accents:
            texts = tf.strings.regex_replace(texts, r"\p{Mn}", "")
        alone = _PUNCTUATION + (_CHINESE if self.split_chinese else "")
        return tf.strings.split(tf.strings.regex_replace(texts, f"[{alone}]", r" \0 "))[:, : self.most]

    def _respelled(self, texts: tf.Tensor) -> tf.Tensor:
        """TensorFlow has no op for Unicode normalization, so each character is looked up in a table."""
        codes = tf.strings.unicode_decode(texts, "UTF-8")
        place = find(self.characters, codes.values)
        unchanged = tf.pad(codes.values[:, None], [(0, 0), (0, SPELLING - 1)])
        spelled = tf.where((place < self.respelled)[:, None], tf.gather(self.spellings, place), unchanged)
        splits = tf.gather(tf.pad(tf.cumsum(tf.math.count_nonzero(spelled, axis=1)), [(1, 0)]), codes.row_splits)
        kept = tf.RaggedTensor.from_row_splits(spelled[spelled > 0], splits, validate=False)
        return tf.strings.unicode_encode(kept, "UTF-8")

    def _pieces(self, words: tf.Tensor) -> tf.RaggedTensor:
        """Each turn takes the longest known piece off the front of every word that has some left."""
        sizes, lengths = tf.strings.length(words), tf.range(1, self.longest + 1)
        too_long = tf.strings.length(words, unit="UTF8_CHAR") > LONGEST_WORD

        def turn(word: tf.Tensor, start: tf.Tensor, owners: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, ...]:
            left = tf.gather(sizes, word) - start
            rest = tf.strings.substr(tf.gather(words, word), start, left)
            fronts = tf.strings.substr(tf.tile(rest[:, None], [1, self.longest]), 0 * lengths, lengths)
            keys = fingerprint(tf.where(start > 0, "##", "")[:, None] + fronts)
            found = tf.reshape(tf.gather(self.ids, find(self.vocabulary, tf.reshape(keys, [-1]))), tf.shape(keys))
            length = tf.reduce_max(tf.where((found >= 0) & ~tf.gather(too_long, word)[:, None], lengths, 0), axis=1)
            piece = tf.where(length > 0, tf.gather(found, tf.maximum(length - 1, 0), batch_dims=1), -1)
            more = (length > 0) & (length < left)
            return word[more], (start + length)[more], tf.concat([owners, word], 0), tf.concat([ids, piece], 0)

        count, nothing = tf.size(words), tf.zeros([0], tf.int32)
        state = (tf.range(count), tf.zeros_like(sizes), nothing, nothing)
        *_, owners, ids = tf.while_loop(lambda word, *_: tf.size(word) > 0, turn, state, (tf.TensorShape([None]),) * 4)
        # A word that can't be spelled to its end is one unknown token, and loses the pieces that it had so far.
        failed = tf.gather(tf.math.unsorted_segment_min(ids, owners, count) < 0, owners)
        owners, ids = (values[~failed | (ids < 0)] for values in (owners, tf.where(failed, self.special[2], ids)))
        order = tf.argsort(owners, stable=True)
        rows = tf.cast(tf.gather(owners, order), tf.int64)
        return tf.RaggedTensor.from_value_rowids(tf.gather(ids, order), rows, tf.cast(count, tf.int64), validate=False)


@cache
def _respellings(lower: bool, decompose: bool) -> tuple[np.ndarray, np.ndarray]:
    """The characters that change, in order, and what each becomes, padded with zeros."""
    table = {}
    for code in range(0x30000):  # No later character has a case or a decomposition.
        spelling = unicodedata.normalize("NFD", chr(code)) if decompose else chr(code)
        spelling = spelling.lower() if lower else spelling
        if spelling != chr(code):
            table[code] = [*map(ord, spelling.ljust(SPELLING, "\0"))]
    table[np.iinfo(np.int32).max] = [0] * SPELLING
    return np.array(list(table), np.int32), np.array(list(table.values()), np.int32)
