"""The encoding of raw columns, against values computed without TensorFlow."""

import datetime as dt
import math
import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from bbtf.data import ReadOptions, from_arrays
from bbtf.data.cells.dates import iso, parse_dates
from bbtf.data.cells.spelling import respell, tidy
from bbtf.errors import InputError
from bbtf.features import Columns
from bbtf.layers import Reduce
from bbtf.layers.inputs.dates import CALENDAR, Dates, calendar
from bbtf.layers.inputs.ngrams import ngrams
from bbtf.layers.inputs.text import terms
from bbtf.layers.inputs.unicode import composed
from bbtf.training import Context, Problem


def fitted(x, kinds=None, groups=None, **settings):
    data = from_arrays(x, np.arange(len(x)) % 2, None, ReadOptions(kinds=kinds or {}), groups=groups)
    return Problem.of(data, 0).after(Columns(**settings), context=Context())


def table(problem):
    return pd.DataFrame(problem.x, columns=problem.names)


def served(problem, **cells):
    """What the layer makes of strings that no reader has tidied."""
    rows = len(next(iter(cells.values())))
    inputs = {name: tf.constant(values, tf.string) for name, values in cells.items()}
    encoded = problem.chain[0]({"features": tf.zeros([rows, *problem.schema.shape]), **inputs})
    return pd.DataFrame(encoded.numpy(), columns=problem.names)


@pytest.mark.parametrize("shape", [(30, 5), (30, 4, 4, 3)])
def test_complete_arrays_pass_through(shape):
    x = np.random.default_rng(0).integers(3, size=shape).astype("f4")
    np.testing.assert_array_equal(fitted(x).x, x)


def test_missing_numbers_get_the_mean_and_one_indicator_for_each_pattern():
    a = np.tile([1.5, 2.5, np.nan, 8.0], 10)
    frame = pd.DataFrame({"a": a, "b": 2 * a, "tick": np.tile([1, np.nan], 20), "none": np.nan, "full": 0.5})
    found = table(fitted(frame))
    assert list(found) == [*frame, "a:missing", "tick:missing"]
    np.testing.assert_array_equal(found[:2], [[1.5, 3, 1, 0, 0.5, 0, 0], [2.5, 5, 0, 0, 0.5, 0, 1]])
    np.testing.assert_array_equal(found.loc[2], [4, 8, 1, 0, 0.5, 1, 0])
    assert fitted(frame, indicators=1).names[5:] == ("tick:missing",)


def test_infinity_is_refused_by_its_column():
    layer = fitted(pd.DataFrame({"a": [1.5, 2.5], "b": [1.0, 3.0]})).chain[0]
    np.testing.assert_array_equal(layer({"features": tf.constant([[0, np.nan]])}), [[0, 2]])
    wide = Reduce([], layer.impute, layer.column_names, sizes=(2, 1))
    wide.holding(2, -np.ones(2), np.ones(2), np.zeros((2, 1)), np.zeros(1), np.zeros(2))
    for encode in (layer, tf.function(layer), tf.function(wide)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="column `b` is infinite"):
            encode({"features": tf.constant([[0, 0], [0, -np.inf]])})
    with pytest.raises(tf.errors.InvalidArgumentError, match="`features` is infinite"):
        fitted(np.ones((4, 2, 2))).chain[0]({"features": tf.fill([1, 2, 2], np.inf)})


KNOWN = ["red", "Dark Blue", "Köln", "Straße", "東京", "007", "1.10", "3", "Aa", "AA", ""]


@pytest.fixture(scope="module")
def colors():
    return fitted(pd.DataFrame({"c": KNOWN * 3}), {"c": "category"})


def test_categories_are_one_hot(colors):
    np.testing.assert_array_equal(table(colors)[[f"c={value}" for value in KNOWN]], np.tile(np.eye(len(KNOWN)), (3, 1)))
    assert colors.width == len(KNOWN)


def test_a_served_category_matches_as_the_reader_would_spell_it(colors):
    cells = [" red ", "RED", "dark  blue", "Dark\xa0Blue", "KÖLN", unicodedata.normalize("NFD", "Köln"), "STRASSE"]
    cells += ["7", "1.1", "3.0", "3,00", "03", "Aa", "AA", "aa", "green", " ", "東京", "京都", "Red."]
    spelled = respell((tidy(cell.strip()) for cell in cells), colors.schema.strings[0].spellings)
    expected = [[name == f"c={value}" for name in colors.names] for value in spelled]
    np.testing.assert_array_equal(served(colors, c=cells), expected)
    assert np.sum(expected) == len(cells) - 3


def test_many_categories_have_a_bounded_width_and_stay_distinct():
    cells = np.repeat([f"v{k}" for k in range(300)], 2 + np.arange(300) // 30)
    problem = fitted(pd.DataFrame({"c": cells}), categories=20)
    assert problem.width == 21
    ranks = table(problem).groupby(cells)["c:commonness"].first()
    assert ranks.nunique() == 300 and ranks["v299"] > ranks["v150"] > ranks["v0"] > 0
    assert not served(problem, c=["new"]).to_numpy().any()


def test_a_value_that_fills_one_group_gets_no_column():
    group = np.repeat(np.arange(150), 6)
    frame = pd.DataFrame({"c": np.where(group < 20, "common", np.char.add("u", group.astype(str)))})
    assert fitted(frame, groups=group).names == ("c=common", "c:commonness")


def test_columns_that_share_values_are_compared():
    rng = np.random.default_rng(0)
    asker = rng.integers(200, size=400)
    author = np.where(rng.random(400) < 0.2, asker, rng.integers(200, size=400))
    frame = pd.DataFrame({"asker": asker, "author": author, "near": asker + rng.integers(2, size=400) + 0.0})
    found = table(fitted(frame))
    assert "asker==near" not in found, "measurements that are often equal because they are close"
    np.testing.assert_array_equal(found["asker==author"], asker == author)

    words = frame[["asker", "author"]].map("user{}".format)
    problem = fitted(words)
    np.testing.assert_array_equal(table(problem)["asker==author"], asker == author)
    unseen = served(problem, asker=["new", "new", "", "Zoë"], author=["new", "other", "", "ZOË "])
    assert unseen["asker==author"].tolist() == [1, 0, 0, 1]
    assert "asker==author" not in fitted(words, equal=[]).names
    assert fitted(frame, equal=[("near", "asker")]).names[3:] == ("near==asker",)
    with pytest.raises(InputError, match="asker, nobody"):
        fitted(words, equal=[("asker", "nobody")])


def parse(cells, day_first=None):
    return Dates(["d"], 0, 0, read_as=[("d", day_first)]).days({"d": tf.constant(cells)})[:, 0]


@given(st.datetimes(dt.datetime(1, 1, 2), dt.datetime(9999, 12, 30)), st.integers(-1439, 1439))
def test_dates_agree_with_python(moment, minutes):
    moment = moment.replace(microsecond=0)
    zoned = moment.replace(microsecond=5, tzinfo=dt.timezone(dt.timedelta(minutes=minutes)))
    days = (moment - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1)
    found = parse(tf.constant([moment.isoformat(), f" {moment}Z", moment.date().isoformat(), zoned.isoformat()]))
    np.testing.assert_allclose(found, [days, days, math.floor(days), days - minutes / 1440], rtol=0, atol=1e-7)
    parts = dict(zip(CALENDAR, (float(values[0]) for values in calendar(found)), strict=True))
    assert (parts["weekday"], parts["weekend"]) == (moment.weekday(), moment.weekday() >= 5)
    assert parts["month day"] == moment.day
    assert parts["hour"] == pytest.approx(moment.hour + moment.minute / 60 + moment.second / 3600, abs=1e-5)


SPELLED = {
    "1970-03-04": ["04/03/70", "4 Mar 70", "4-mar-70", "March 4th, 1970", "Wed, 04 Mar 1970", "4.3.1970", "1970/3/4"],
    "2024-01-03": ["20240103", "45294", "03JAN2024", "3 January 24", "2024-01-03Z", "3/1/24 12:00 AM"],
    "2024-01-03T08:00:00": [
        *(f"2024-01-03 10:00{zone}" for zone in (" GMT+2", " UTC+02:00", "+02", "+0200", "+02:00[Africa/Cairo]")),
        *("2024-01-03T07:30:00.25-00:30", "20240103T080000Z", "2024-01-03T08", "2024-01-02 11:00\u202fPM GMT-9"),
        *("Wed Jan 03 2024 09:00:00 GMT+0100 (CET)", "45294.3333333", "2024-01-03 12:00 p.m. +04"),
    ],
}


@pytest.mark.parametrize(("expected", "cells"), SPELLED.items())
def test_the_reader_and_the_graph_read_each_layout_alike(expected, cells):
    assert iso(parse_dates(cells, True)) == [expected] * len(cells)
    np.testing.assert_array_equal(parse(cells, True), np.repeat(parse([expected]), len(cells)))


def test_a_date_must_show_an_order_that_training_did_not():
    cells, expected = ["13/01/2024", "01/13/2024", "2/2/2024", "1.2.2024"], ["2024-01-13"] * 2
    np.testing.assert_array_equal(parse(cells), parse([*expected, "2024-02-02", "2024-02-01"]))
    np.testing.assert_array_equal(parse(["01/02/2024"], False), parse(["2024-01-02"]))
    assert np.isnan(parse(["", " NA ", "null"])).all()


@pytest.mark.parametrize(
    "cell",
    [
        *("soon", "2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01", "2024-01-00", "01/02/2024", "2024", "12"),
        *("2024-01-01T24:00:00", "2024-01-01T10:61:00", "2024-01-01 and more", "2024-01-01 10:00 EST", "1 Marsh 2024"),
        *("2024-01-01 13:00 PM", "2024-01-01 10:00+25:00", "2024-01-011", "2024-01-01-5", "1 2 2024"),
    ],
)
def test_what_is_no_date_is_refused(cell):
    assert np.isnat(parse_dates([cell], None)).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="column `d`"):
        parse(["2024-01-01", cell])


LETTERS = "aeAéệḋᾷἂかが한하\u09cc\u1112\u1161\u11ab\u0301\u0323\u0302\u0307\u0345\u3099\u212b\u0958\0"


@given(st.lists(st.text(LETTERS, max_size=6)))
def test_every_unicode_spelling_gives_one_text(texts):
    forms = [texts, *([unicodedata.normalize(form, text) for text in texts] for form in ("NFC", "NFD"))]
    given, nfc, nfd = ([text.decode() for text in composed(tf.constant(own, tf.string)).numpy()] for own in forms)
    assert given == nfc == nfd
    assert [unicodedata.normalize("NFC", text) for text in given] == forms[1]


def test_ordinary_text_is_composed_as_nfc():
    texts = ["Crème brûlée", "Tiếng Việt", "한국어 텍스트", "がぎぐ パン", "ἐν ἀρχῇ", "Ёлка й", "ascii", ""]
    found = tf.function(composed)(tf.constant([unicodedata.normalize("NFD", text) for text in texts]))
    assert [text.decode() for text in found.numpy()] == texts


def test_decomposed_text_has_the_same_ngrams():
    nfc, nfd = (ngrams({"t": tf.constant([unicodedata.normalize(form, "déjà")])}, ["t"]) for form in ("NFC", "NFD"))
    np.testing.assert_array_equal(nfc.key, nfd.key)


def test_decomposed_text_is_encoded_as_training_read_it():
    texts = ["le café est très bon", "un café déjà froid", "très déçu du café"] * 4
    problem = fitted(pd.DataFrame({"t": texts}), {"t": "text"})
    np.testing.assert_array_equal(served(problem, t=[unicodedata.normalize("NFD", text) for text in texts]), problem.x)


def test_date_columns_give_their_gap_and_only_what_varies():
    start = pd.Series(pd.date_range("2024-01-01", periods=60))
    end = (start + pd.to_timedelta(np.arange(60) % 7, "D")).where(np.arange(60) % 10 > 0)
    problem = fitted(pd.DataFrame({"start": start, "end": end}))
    found = table(problem)
    np.testing.assert_array_equal(found["end-start"][end.notna()], (end - start).dt.days.dropna())
    np.testing.assert_array_equal(found["end:missing"], end.isna())
    np.testing.assert_array_equal(found["start"].diff()[1:], 1)
    assert "start:hour" not in found
    with pytest.raises(tf.errors.InvalidArgumentError, match="column `end`"):
        served(problem, start=["2024-01-05"], end=["next week"])


def test_terms():
    found = terms(tf.constant(["Ça va? OK", "東京へ", ""])).to_list()
    assert [[term.decode() for term in text] for text in found] == [
        ["ça", "va", "?", "ok", "ça va", "va ?", "? ok"],
        ["東", "京", "へ", "東 京", "京 へ"],
        [],
    ]


def test_text_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    words = [f"w{k}" for k in range(25)]
    frame = pd.DataFrame({name: [" ".join(rng.choice(words, 9)) for _ in range(60)] for name in "qa"})
    found = table(fitted(frame))
    reference = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit([*frame["q"], *frame["a"]])
    q, a = (reference.transform(frame[name]).toarray() for name in "qa")
    np.testing.assert_allclose(found["a:'w3'"], a[:, reference.vocabulary_["w3"]], atol=1e-5)
    np.testing.assert_allclose(found["q~a:cosine"], np.sum(q * a, axis=1), atol=1e-5)
    np.testing.assert_allclose(found["q~a:first covered"], np.sum(q**2 * (a > 0), axis=1), atol=1e-5)
    known = (np.r_[q, a] > 0).sum(0) > 1
    leading = np.linalg.svd(np.r_[q, a][:, known], full_matrices=False)[2][0]
    np.testing.assert_allclose(np.abs(found["a:topic 1"]), np.abs(a[:, known] @ leading), atol=1e-3)


@pytest.fixture(scope="module")
def mixed():
    frame = pd.DataFrame({"c": ["a", "b"], "d": ["2024-01-01", "2024-03-02"], "q": ["is it", "it is"], "a": ["", "no"]})
    return fitted(frame, {"c": "category", "q": "text", "a": "text"})


def test_the_style_of_a_text(mixed):
    row = served(mixed, c=[""], d=[""], q=["Zoë, 42?? www.x"], a=[" "]).loc[0]
    counts = [row[f"q:{what}"] for what in ("length", "question marks", "exclamation marks", "digits")]
    np.testing.assert_allclose(np.expm1(counts), [15, 2, 0, 2], rtol=1e-5)
    np.testing.assert_allclose(row[["q:capitals", "q:punctuation", "q:link", "a:empty"]], [1 / 15, 4 / 15, 1, 1])


@given(st.lists(st.binary(max_size=30) | st.text(max_size=30).map(str.encode), min_size=1, max_size=3))
def test_any_bytes_give_finite_numbers_whatever_the_batch(mixed, cells):
    together = served(mixed, c=cells, d=[""] * len(cells), q=cells, a=cells[::-1]).to_numpy()
    assert np.isfinite(together).all()
    np.testing.assert_allclose(served(mixed, c=cells[:1], d=[""], q=cells[:1], a=cells[-1:]), together[:1], 1e-5)


@pytest.mark.parametrize("kind", ["category", "date", "text"])
def test_a_string_column_that_is_all_missing(kind):
    problem = fitted(pd.DataFrame({"x": [0.5, 1.5, 2.0], "s": [None] * 3}), {"s": kind})
    assert np.isfinite(served(problem, s=["2024-01-01", "NA"]).to_numpy()).all()
    assert not np.ptp(problem.x[:, 1:], axis=0).any()


def test_limits_of_zero():
    frame = pd.DataFrame({"x": [0.5, np.nan, 2.0], "c": ["a", "b", "c"], "t": ["a b", "a c", "a d"]})
    problem = fitted(frame, {"c": "category", "t": "text"}, categories=0, indicators=0, terms=0)
    assert not [name for name in problem.names if "=" in name or "'" in name or "missing" in name]
    assert problem.x.shape == (3, len(problem.names))
