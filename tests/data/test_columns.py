"""What each column is taken for."""

import logging
import math

import numpy as np
import pandas as pd
import pytest

from bbtf.data import ReadOptions, read_rows, read_training
from bbtf.data.cells.numbers import parse_number
from bbtf.data.names import input_names
from bbtf.errors import InputError

COUNT = 200
rng = np.random.default_rng(0)


@pytest.fixture
def read(write):
    def read(values, name="c", **options):
        frame = pd.DataFrame({name: values, "x": 0.5, "label": np.arange(len(values)) % 2})
        return read_training([write(frame.to_csv(index=False))], [], ReadOptions(**options))

    return read


def kind_of(schema, name):
    kinds = dict.fromkeys(schema.numbers, "number") | dict.fromkeys(schema.booleans, "boolean")
    return (kinds | {column.name: column.kind for column in schema.strings}).get(name, "no feature")


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("c", np.arange(COUNT), "no feature"),
        ("c", rng.permutation(3 * COUNT)[:COUNT], "no feature"),
        ("c", 10**9 + np.arange(COUNT), "no feature"),
        ("c", [f"S-{index}" for index in range(COUNT)], "no feature"),
        ("order_id", rng.permutation(COUNT) * 10**12 + 7, "no feature"),
        ("index", rng.permutation(10**6)[:COUNT], "no feature"),
        ("refractive index", rng.permutation(10**6)[:COUNT], "number"),
        ("salary", rng.permutation(10**6)[:COUNT], "number"),
        ("c", np.sort(rng.random(COUNT)), "number"),
        ("c", [7] * COUNT, "number"),
        ("c", [None] * COUNT, "number"),
        ("c", ["1.5", "NA", "?", "#DIV/0!", "2"] * 40, "number"),
        ("pipe ID", [1.5, 2.25] * 100, "number"),
        ("user_id", rng.integers(0, 50, COUNT), "category"),
        ("author", [f"U{index % 150}" for index in range(COUNT)], "category"),
        ("rooms", ["1", "2", "3", "4+"] * 50, "category"),
        ("sex", ["F"] * COUNT, "category"),
        ("version", ["1.2.10", "1.3.11"] * 100, "category"),
        ("c", ["Working in Qatar", "Moving to Qatar"] * 100, "category"),
        ("c", ["yes", "No", "NA", ""] * 50, "boolean"),
        ("c", ["Y", "N"] * 100, "boolean"),
        ("c", [f"what is the best way to do thing {index % 20}" for index in range(COUNT)], "text"),
        ("c", [f"这是一个比较长的句子没有空格{index}" for index in range(COUNT)], "text"),
    ],
)
def test_inferred_kind(read, name, values, kind):
    assert kind_of(read(values, name).schema, name) == kind


def test_the_summary_names_kinds_and_what_was_left_out(frame, caplog):
    with caplog.at_level(logging.INFO):
        read_training([frame.assign(serial=range(24))], [], ReadOptions(ignore=("COUNT",)))
    for line in ("boolean: ok", "id: id", "(ignored): count", "(different in every row): serial", "cat (8), dog (8)"):
        assert line in caplog.text


def test_one_stray_word_is_refused_unless_the_kind_is_given(read, write):
    values = [*np.arange(50) / 7, "oops", 1.5]
    with pytest.raises(InputError, match=r"data.csv, row 52, column 'c': 'oops'.*--kind"):
        read(values)
    data = read(values, kinds={"c": "number"})
    assert np.isnan(data.labeled.features[:, 0]).tolist() == [False] * 50 + [True, False]
    [rows] = read_rows(write("c,x\noops,1\n"), data.schema)
    assert math.isnan(rows.features[0, 0])
    assert "oops" in read(values, kinds={"c": "category"}).labeled.strings["c"]


def test_a_category_that_starts_as_numbers_keeps_its_spelling(read, small_blocks):
    values = ["007", "123456789", "NA"] * 20 + ["A1", "B2"] * 40
    assert list(read(values).labeled.strings["c"]) == values


def test_the_pool_takes_part_in_inference(write):
    labeled = write("c,label\n1,a\n2,b\n")
    data = read_training([labeled], [write("c\nX\nY\nX\n1.0\n", "pool.csv")])
    assert (list(data.labeled.strings["c"]), list(data.pool.strings["c"])) == (["1", "2"], ["X", "Y", "X", "1"])


def test_row_numbers_that_restart_in_the_pool():
    pool = pd.DataFrame({"n": range(30), "x": 0.5})
    assert read_training([pool.assign(label=["a", "b"] * 15)], [pool]).schema.numbers == ("x",)


def test_spellings_of_a_category(read):
    data = read(["red", "red", "RED ", "Red.", "Aa", "AA", "ble\u0301", "blé"])
    assert list(data.labeled.strings["c"]) == ["red"] * 4 + ["Aa", "AA", "blé", "blé"]


def test_a_frames_own_categories_hold():
    frame = pd.DataFrame({"c": pd.Categorical([10, 20, 10]), "label": list("aba")})
    assert list(read_training([frame]).labeled.strings["c"]) == ["10", "20", "10"]


def test_unclear_dates_need_an_order(read):
    values = ["01/02/2024", "03/04/2024 1:30 PM"]
    with pytest.raises(InputError, match=r"row 2, column 'c': '01/02/2024'.*--date-order"):
        read(values)
    assert list(read(values, date_order="day-first").labeled.strings["c"]) == ["2024-02-01", "2024-04-03T13:30:00"]
    assert list(read(values, date_order="month-first").labeled.strings["c"]) == ["2024-01-02", "2024-03-04T13:30:00"]


@pytest.mark.parametrize("values", [["13/02/2024", "02/13/2024"], ["2024-02-01", "2024-02-30"]])
def test_an_impossible_date_is_refused(read, values):
    with pytest.raises(InputError, match=r"row 3, column 'c'.* is not a date"):
        read(values)


def test_numbers_as_dates_on_request(read):
    data = read([45294, 20240104], kinds={"c": "date"})
    assert list(data.labeled.strings["c"]) == ["2024-01-03", "2024-01-04"]


def test_group_and_time_are_carried_and_are_no_features(frame):
    data = read_training([frame], [], ReadOptions(group="count", time="made"))
    assert kind_of(data.schema, "count") == kind_of(data.schema, "made") == "no feature"
    assert data.labeled.groups.tolist() == frame.dropna(subset="label")["count"].astype(str).tolist()
    assert np.diff(data.labeled.times)[:2].tolist() == [5 * 86_400, 10 * 86_400]
    with pytest.raises(InputError, match=r"row 4, column 'width'.*--time"):
        read_training([frame], [], ReadOptions(time="width"))


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0.234", ",", 0.234),
        ("1.234,5", ",", 1234.5),
        ("1\xa0234,5", ",", 1234.5),
        ("12,34,567", ".", 1234567),
        ("\u22123", ".", -3),
        ("(3.5)", ".", -3.5),
        ("3.5-", ".", -3.5),
        ("$1,200", ".", 1200),
        ("50%", ".", 0.5),
        ("1_000", ".", None),
        ("1,2,3", ".", None),
        ("1-2", ".", None),
    ],
)
def test_number_spellings(text, decimal, value):
    assert parse_number(text, decimal) == value


def test_input_names_are_safe_and_distinct():
    names = input_names(["Job Title", "job-title", "features", "2nd", "色", "形"])
    assert names == ["job_title", "job_title_2", "features_3", "column_2nd", "column", "column_6"]
