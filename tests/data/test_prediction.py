"""Reading rows for a trained model, and writing its predictions."""

import csv
import io
import tracemalloc
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbtf.data import ReadOptions, Rows, Schema, StringColumn, read_rows, read_training, write_predictions
from bbtf.errors import InputError


@pytest.fixture
def schema(write):
    text = "sample_id,size,code,day,ok,label\n007,1.5,1,13/01/2024,yes,a\n008,2.5,02,01/02/2024,no,b\n"
    return read_training([write(text, "train.csv")], [], ReadOptions(kinds={"code": "category"})).schema


def test_columns_match_by_name_and_training_decisions_hold(schema, write):
    text = "OK;extra;Day;code;size;sample_id\nTRUE;x;03/04/2024;1,0;2,5;0012\n0;y;;2;;9\nn;z;45294;new;1;9\n"
    [rows] = read_rows(write(text), schema)
    np.testing.assert_array_equal(rows.features, [[2.5, 1], [np.nan, 0], [1, 0]])
    assert list(rows.strings["code"]) == ["1", "02", "new"]
    assert list(rows.strings["day"]) == ["2024-04-03", "", "2024-01-03"]
    assert rows.ids.tolist() == ["0012", "9", "9"]


@pytest.mark.parametrize("text", ["9,3.5,1,2024-01-01,no,a", "9,3.5,1,2024-01-01,no", "3.5,1,2024-01-01,no"])
def test_one_row_with_no_header(schema, write, text):
    [rows] = read_rows(write(text), schema)
    assert (rows.features.tolist(), list(rows.strings["day"])) == ([[3.5, 0]], ["2024-01-01"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,ok\n1,no\n", "lacks 2 column.*: code, day"),
        ("size,code,day,ok\nbig,1,,no\n", "row 2, column 'size': 'big'"),
        ("size,code,day,ok\n1,1,,maybe\n", "row 2, column 'ok': 'maybe'"),
        ("size,code,day,ok\n1,1,01/13/2024,no\n", "with the day first"),
        ("size,code,day,ok,size\n1,1,,no,2\n", "columns 1 and 5 are both called 'size'"),
        ("size,code,day,ok\n", "has no rows"),
        ("1,2\n3,4\n", "2 columns, but the labeled rows have 4"),
    ],
)
def test_refusals(schema, write, text, message):
    with pytest.raises(InputError, match=message):
        list(read_rows(write(text), schema))


def test_no_other_row_settles_the_order_of_day_and_month(write):
    path, new = write("day,label\n2024-01-01,a\n2024-01-02,b\n"), write("day\n13/01/2024\n01/02/2024\n", "new.csv")
    with pytest.raises(InputError, match=r"row 3, column 'day'.*--date-order"):
        list(read_rows(new, read_training([path]).schema))
    [rows] = read_rows(new, read_training([path], [], ReadOptions(date_order="day-first")).schema)
    assert list(rows.strings["day"]) == ["2024-01-13", "2024-02-01"]


GERMAN, GROUPED_GERMAN = "a;b;label\n1,5;1;x\n2;2;z\n", "a;b;label\n1.200,5;1;x\n2;2;z\n"
ENGLISH, GROUPED_ENGLISH = "a,b,label\n1.5,1,x\n2,2,z\n", 'a,b,label\n"1,200.5",1,x\n2,2,z\n'


@pytest.mark.parametrize(
    ("training", "separator", "cell", "value"),
    [
        (GERMAN, ";", "8.500", 8500),
        (GERMAN, ";", "8,500", 8.5),
        (GERMAN, "\t", "8.500", 8500),
        (GERMAN, ",", "8.500", 8.5),
        (GROUPED_GERMAN, ",", "8.500", 8500),
        ("a;b;label\n1.200.000;1;x\n2;2;z\n", ";", "8.500", 8500),
        (ENGLISH, ",", "8,500", 8500),
        (ENGLISH, ";", "8,500", 8.5),
        (ENGLISH, ";", "8.500", 8.5),
        (ENGLISH.replace(",", ";"), ";", "8,500", 8500),
        (GROUPED_ENGLISH, ";", "8,500", 8500),
    ],
)
def test_the_decimal_mark_is_that_of_training_whatever_the_other_rows(write, training, separator, cell, value):
    schema, answers = Schema.from_json(read_training([write(training)]).schema.to_json()), []
    for other in ("1", "1.5", "1,5", "1.200,5", "1,200.5", "NA"):
        with suppress(InputError):
            [rows] = read_rows(write(f'a{separator}b\n"{cell}"{separator}1\n"{other}"{separator}2\n'), schema)
            answers.append(rows.features[0, 0])
    assert len(answers) >= 4 and set(answers) == {value}


def test_a_file_that_contradicts_the_decimal_mark_is_refused(write):
    with pytest.raises(InputError, match=r"'8.500' may stand for decimals or thousands, as the training file"):
        list(read_rows(write("a;b\n8.500;1,5\n", "new.csv"), read_training([write(ENGLISH)]).schema))


def test_text_in_a_frame_or_sheet_follows_training_and_numbers_stay(write, tmp_path):
    frame = pd.DataFrame({"a": ["8.500", 8.512], "b": 1.125})
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    for source in (frame, tmp_path / "new.xlsx"):
        [rows] = read_rows(source, read_training([write(GERMAN)]).schema)
        np.testing.assert_allclose(rows.features, [[8500, 1.125], [8.512, 1.125]])


@pytest.mark.parametrize("cells", [["8,5"], ["8,5", "7,25", "1,5"], ["x; y", "z; w", "u; v"]])
def test_marks_in_a_lone_column_are_no_separators(write, cells):
    [rows] = read_rows(write("\n".join(["a", *cells])), Schema((0,), (), (StringColumn("a", "text", "a"),)))
    assert list(rows.strings["a"]) == cells


def test_rows_with_every_value_missing_are_rows(write):
    schema = Schema((2,), ("a", "b"))
    for source in (write("a,b\nNaN,NaN\n1,2\n"), pd.DataFrame({"a": [None, 1], "b": [None, 2]}), [[None] * 2, [1, 2]]):
        [rows] = read_rows(source, schema)
        np.testing.assert_array_equal(rows.features, [[np.nan, np.nan], [1, 2]])


def test_a_model_of_arrays_takes_a_table_by_position(write):
    [rows] = read_rows(write(",Id,a,label,b\n0,k,1,x,2\n"), Schema((2,)))
    assert (rows.features.tolist(), rows.ids.tolist()) == ([[1, 2]], ["k"])


def test_an_id_that_training_lacked_is_carried(write):
    [rows] = read_rows(write("a,ID\n1,007\n"), Schema((1,), ("a",), columns=("a", "label")))
    assert rows.ids.tolist() == ["007"]


def test_an_array_is_passed_through_and_a_channel_axis_is_optional():
    images = np.zeros((2, 4, 4), np.uint8)
    [rows] = read_rows(images, Schema((4, 4, 1)))
    assert rows.features.shape == (2, 4, 4, 1)
    assert np.shares_memory(rows.features, images)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("bbtf.data.formats.delimited.BLOCK_BYTES", 2**14)
    monkeypatch.setattr("bbtf.data.formats.delimited.SAMPLE_BYTES", 2**12)
    monkeypatch.setattr("bbtf.data.table.BATCH_ROWS", 2**10)
    path, count = tmp_path / f"long{suffix}", 400_000
    values = np.tile(np.float32([1, 2, 3, 4]), (count, 1))
    if suffix == ".csv":
        path.write_text("1,2,3,4\n" * count)
    elif suffix == ".npy":
        np.save(path, values)
    else:
        pd.DataFrame(values, columns=list("abcd")).to_parquet(path)
    tracemalloc.start()
    total = sum(len(rows) for rows in read_rows(path, Schema((4,))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == count
    assert peak < values.nbytes / 2


def written(classes, probabilities, ids=None, format="csv", name="id", chosen=None):
    stream = io.StringIO()
    rows = Rows(np.zeros((len(probabilities), 1)), ids=ids and np.array(ids, object))
    chosen = np.argmax(probabilities, 1) if chosen is None else np.array(chosen)
    batches = [(rows[at : at + 1], chosen[at : at + 1], np.float32([row])) for at, row in enumerate(probabilities)]
    write_predictions(stream, batches, Schema((1,), id=name), classes, format)
    return stream.getvalue()


def test_csv_output():
    text = written(("007", "a,b"), [[0.25, 0.75], [1, 0]], ["x", "y"])
    assert text == 'id,label,confidence,p_007,"p_a,b"\nx,"a,b",0.75,0.25,0.75\ny,007,1,1,0\n'


def test_the_chosen_class_is_written_even_if_it_is_not_the_likeliest():
    assert written(("1", "2"), [[0.75, 0.25]], chosen=[1]) == "label,confidence,p_1,p_2\n2,0.25,0.75,0.25\n"
    assert written(("1", "2"), [[0.75, 0.25]], format="kaggle", chosen=[1]) == "2.0\n"


def test_formulas_are_written_as_text_and_negative_numbers_are_not():
    text = written(("-1", "=A1"), [[1, 0], [0, 1]], ["@x", "-2+3"], name="+id")
    assert [line.split(",")[:2] for line in text.splitlines()] == [["'+id", "label"], ["'@x", "-1"], ["'-2+3", "'=A1"]]


def test_kaggle_output():
    assert written(("1", "9.0"), [[0, 1], [1, 0]], ["x", "y"], "kaggle") == "9.0\n1.0\n"


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=8))
def test_any_label_and_id_can_be_read_back(text):
    _, row = csv.reader(io.StringIO(written((text, "other"), [[1, 0]], [text]), newline=""))
    assert row[0] == row[1] in (text, f"'{text}")
    assert not row[0].startswith(("=", "@"))
