"""Labels to classes, from files and from arrays."""

import numpy as np
import pandas as pd
import pytest

from bbtf.data import ReadOptions, class_values, from_arrays, read_training, read_with_labels
from bbtf.errors import InputError


@pytest.fixture
def read(write):
    def read(labels, **options):
        text = "x,Class\n" + "".join(f"{index}.5,{label}\n" for index, label in enumerate(labels))
        return read_training([write(text)], [], ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("labels", "mark", "classes", "y"),
    [
        (["dog", "cat", ""], None, ("cat", "dog"), [1, 0]),
        (["-1", "1"], None, ("-1", "1"), [0, 1]),
        (["-2", "-1", "0", "1"], None, ("-2", "-1", "0", "1"), [0, 1, 2, 3]),
        (["-1.0", "0", "1"], "-1", ("0", "1"), [0, 1]),
        (["-1", "0", "1"], "none", ("-1", "0", "1"), [0, 1, 2]),
        (["10", "NA", "NaN", "null", "?", "9"], None, ("9", "10"), [1, 0]),
        (["TRUE", "NA", "FALSE"], None, ("FALSE", "TRUE"), [1, 0]),
        (["EU", "NA", ""], "none", ("EU", "NA"), [0, 1]),
        (["EU", "NA", "AS"], "NA", ("AS", "EU"), [1, 0]),
        (["007", "1.10", "1.1", "猫"], None, ("007", "1.1", "1.10", "猫"), [0, 2, 1, 3]),
        (["1", "1", "1.0", "2.0"], None, ("1", "2.0"), [0, 0, 0, 1]),
        (["cat", "cat", "Cat ", "A", "a"], None, ("A", "a", "cat"), [2, 2, 2, 0, 1]),
        (["cat", "TBD", "dog"], "tbd", ("cat", "dog"), [0, 1]),
        (["cat", "Unknown"], "none", ("Unknown", "cat"), [1, 0]),
        (["+", "-", "none"], None, ("+", "-", "none"), [0, 1, 2]),
    ],
)
def test_classes_and_pool(read, labels, mark, classes, y):
    data = read(labels, unlabeled_value=mark)
    assert (data.classes, data.y.tolist(), len(data.pool)) == (classes, y, len(labels) - len(y))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["-1", "0", "1"], "--unlabeled-value '-1'.*--unlabeled-value none"),
        (["EU", "NA", "AS"], "--unlabeled-value 'NA'"),
        (["cat", "dog", "Unknown"], "--unlabeled-value 'Unknown'"),
        (["0", "1", "<not_labeled>"], "--unlabeled-value '<not_labeled>'"),
        (["cat", "dog", "-", "-", "-"], "--unlabeled-value '-'"),
        (["-999", "0", "1"], "--unlabeled-value '-999'"),
        (18 + np.arange(500) % 51, "quantity.*bbtf classifies"),
        (["a", "a", ""], "only one class"),
        (["", ""], "no row has a label"),
        (["1", "inf"], "infinite"),
        (np.arange(30) / 7, "continuous"),
        (np.arange(200) * 13, "continuous"),
        ([f"c{index}" for index in range(1001)], "1,001 classes"),
    ],
)
def test_refused_labels(read, labels, message):
    with pytest.raises(InputError, match=f"data.csv, column 'Class'.*{message}"):
        read(labels)


def test_labels_can_be_taken_as_they_stand(read):
    assert len(read(np.arange(30) / 7, kinds={"class": "category"}).classes) == 30
    assert read(["AaBb", "aabb"], kinds={"class": "category"}).classes == ("AaBb", "aabb")


def test_many_whole_numbers_are_classes_with_a_warning_if_they_thin_out(read, caplog):
    assert len(read(np.arange(500) % 100).classes) == 100
    assert "quantity" not in caplog.text
    assert len(read(np.repeat(np.arange(30), np.arange(30, 0, -1))).classes) == 30
    assert "quantity" in caplog.text


def test_the_label_column(write):
    assert read_training([write("x,y,LABEL\n1,2,a\n3,4,b\n")]).schema.numbers == ("x", "y")
    assert read_training([write(",kind,x\n0,a,2\n1,b,4\n")], [], ReadOptions(label="first")).classes == ("a", "b")
    for text, message in [("class,target\n1,a\n2,b\n", "could be"), ("a,b\n1,2\n", "--label"), ("1,2\n3,4\n", "first")]:
        with pytest.raises(InputError, match=message):
            read_training([write(text)])


def test_evaluation_marks_unlabeled_rows_and_counts_new_labels_wrong(read, write):
    data = read(["007", "2"])
    [(rows, y)] = read_with_labels(write("class,x\n7,1\n,2\n2.0,3\nNA,4\n5,5\n"), data.schema, data.classes)
    assert (rows.features.ravel().tolist(), y.tolist()) == ([1, 2, 3, 4, 5], [1, -1, 0, -1, 2])
    for text, message in [("x\n1\n", "no label column 'Class'"), ("x,class\n1,\n", "no row has a label")]:
        assert [y.tolist() for _, y in read_with_labels(write(text), data.schema, data.classes)] == [[-1]]
        with pytest.raises(InputError, match=message):
            list(read_with_labels(write(text), data.schema, data.classes, required=True))


def test_a_new_label_has_one_index_in_every_chunk(read, write, small_blocks):
    data = read(["a", "b"])
    chunks = list(read_with_labels(write("class,x\n" + "c,1\n" * 40 + "d,1\n" * 40), data.schema, data.classes))
    assert len(chunks) > 2
    assert np.concatenate([y for _, y in chunks]).tolist() == [2] * 40 + [3] * 40


def test_an_ignored_column_is_never_taken_for_the_label(write):
    data = read_training([write("x,y,label\n1.5,0,a\n2.5,1,b\n")], [], ReadOptions(ignore=("y",)))
    [(_, y)] = read_with_labels(write("x,y\n1.5,0\n"), data.schema, data.classes)
    assert y.tolist() == [-1]


def test_evaluating_a_table_after_training_on_arrays(write):
    table = pd.DataFrame({"a": [0.5, 1.5], "b": [2.0, 3.0]})
    for x in (table, table.to_numpy()):
        data = from_arrays(x, [3, 4])
        [(rows, y)] = read_with_labels(write("target,a,b\n4,1,2\n"), data.schema, data.classes)
        assert (rows.features.tolist(), y.tolist()) == ([[1, 2]], [1])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.array([3, 1, 3], np.int8), np.array([1, 3], np.int8)),
        (np.array([2.0, np.nan, 10.0]), np.array([2.0, 10.0])),
        (np.array([True, False, True]), np.array([False, True])),
        (np.array(["b", "", "a"]), np.array(["a", "b"])),
        (np.array(["b", None, "a"]), np.array(["a", "b"], object)),
        (np.array(["Cat", "cat", "cat"]), np.array(["Cat", "cat"])),
        ([2, None, 1], np.array([1, 2])),
        (["b", float("nan"), "a"], np.array(["a", "b"])),
        (pd.Series([2, None, 1], dtype="Int64"), np.array([1, 2])),
        (pd.Series(["b", None, "a"], dtype="category"), np.array(["a", "b"], object)),
        (np.array([[2], [1], [2]]), np.array([1, 2])),
    ],
)
def test_classes_come_back_in_the_callers_type(y, expected):
    values = class_values(y, from_arrays(np.eye(3), y).classes)
    np.testing.assert_array_equal(values, expected, strict=True)


def test_arrays_keep_every_column_and_line_up_groups():
    x = [[index, 1.0] for index in range(30)]
    data = from_arrays(x, [0, 1, None] * 10, [[5, 6]], groups=range(30))
    assert data.schema.shape == (2,)
    assert data.labeled.groups[:3].tolist() == ["0", "1", "3"]
    assert data.pool.features[[0, -1]].tolist() == [[2, 1], [5, 6]]
    mixed = from_arrays([[index, f"S{index}"] for index in range(30)], [0, 1] * 15, [np.array([[1, "S1"]], object)])
    assert (mixed.schema.shape, len(mixed.schema.strings), len(mixed.pool)) == ((1,), 1, 1)


def test_a_frames_column_called_y_is_a_feature_when_the_labels_come_apart():
    assert from_arrays(pd.DataFrame({"x": [1.5, 2], "y": [3.5, 4]}), ["a", "b"]).schema.numbers == ("x", "y")


@pytest.mark.parametrize(
    ("y", "message"),
    [([-1, 0, 1], "unlabeled-value"), ([0, 1], "3 rows, but y has 2"), (np.eye(3), "1d array"), (None, "y is None")],
)
def test_refused_y(y, message):
    with pytest.raises(InputError, match=message):
        from_arrays(np.eye(3), y)
