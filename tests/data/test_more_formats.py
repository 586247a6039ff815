"""JSON, ARFF, LIBSVM, sparse matrices, vectors, sheets and encodings."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from bbtf.data import File, ReadOptions, digest, from_arrays, read_rows, read_training, read_with_labels
from bbtf.errors import InputError

VECTORS = np.random.default_rng(0).normal(size=(6, 3)).astype("f4")


def features(source, schema):
    return np.concatenate([rows.features for rows in read_rows(source, schema)])


@pytest.mark.parametrize("name", ["a.jsonl", "a.ndjson.gz", "a.json"])
@pytest.mark.parametrize("block", [100, 2**20])
def test_json_equals_the_frame(frame, tmp_path, monkeypatch, name, block):
    monkeypatch.setattr("bbtf.data.formats.json_lines.BLOCK_BYTES", block)
    frame.to_json(tmp_path / name, orient="records", lines=name != "a.json", date_format="iso")
    assert digest(read_training([tmp_path / name])) == digest(read_training([frame]))


def test_json_objects_may_lack_keys_nest_and_mix_types(write):
    rows = [{"id": 2**60 + 1, "a": 1.5, "label": "x"}, {"a": "2.5", "u": {"age": 3}, "label": "z"}, {"id": 7}]
    data = read_training([write("\n\n".join(map(json.dumps, rows)), "a.jsonl")])
    assert (data.schema.numbers, data.labeled.ids[0], len(data.pool)) == (("a", "u.age"), str(2**60 + 1), 1)
    np.testing.assert_array_equal(data.labeled.features, [[1.5, np.nan], [2.5, 3]])


ARFF = """% A comment
@RELATION crops
@attribute 'leaf size' real
@attribute code {1,2}
@attribute sown date "yyyy-MM-dd"
@attribute crop {blé,riz}
@data
1.5,1,2024-01-31,blé
?,2,?,'riz'
{0 2.5, 2 2024-02-01, 3 ?}
"""


def test_arff(write):
    data = read_training([write(ARFF, "a.arff")])
    assert (data.schema.label, data.classes, data.schema.numbers) == ("crop", ("blé", "riz"), ("leaf size",))
    np.testing.assert_equal(
        data.labeled.inputs(), {"features": [[1.5], [np.nan]], "code": ["1", "2"], "sown": ["2024-01-31", ""]}
    )
    assert data.pool.features.tolist() == [[2.5]]


@pytest.mark.parametrize(("first", "text"), [(1, "+1 1:0.5 3:2\n-1 2:1 # note\n"), (0, "1 0:0.5 2:2\n-1 1:1\n")])
def test_libsvm_indices_start_where_they_did_in_training(write, first, text):
    data = read_training([write(gzip.compress(text.encode()), "a.libsvm.gz")], [write(f"0 {first + 3}:7\n", "b.svm")])
    assert (data.classes, data.labeled.features.tolist()) == (("-1", "1"), [[0.5, 0, 2, 0], [0, 1, 0, 0]])
    for row, expected in ((f"1 {first + 1}:4", [0, 4, 0, 0]), (f"1 {first}:4 99:1", [4, 0, 0, 0])):
        [(rows, y)] = read_with_labels(write(row, "new.libsvm"), data.schema, data.classes)
        assert (rows.features.tolist(), y.tolist()) == ([expected], [1])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', "row 3: each line must be a whole JSON object"),
        ("a.jsonl", '{"a": 1}\n7\n', "row 2: each row must be an object"),
        ("a.jsonl", '{"a": "é"}'.encode("cp1252"), "row 1.*--encoding"),
        ("a.jsonl", '{"e": [1.5, 2], "label": 1}\n{"e": [1.5], "label": 2}', "row 2, column 'e'.*vector of 2"),
        ("a.arff", ARFF.replace("'riz'", "orge"), "orge"),
        ("a.arff", "a,b\n1,2\n", "can't be read"),
        ("a.libsvm", "1 a:b\n", "can't be read"),
        ("a.libsvm", "1 1:1\n2 1:inf\n", "row 2.*infinite"),
        ("a.csv", "a,label\n1,x\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_refusals(write, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_training([write(text, name)])


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix])
def test_a_small_sparse_matrix_is_its_dense_form(tmp_path, kind):
    x, y = np.maximum(VECTORS, 0), [0, 1, None] * 2
    sparse.save_npz(tmp_path / "pool.npz", sparse.csr_array(x))
    data = from_arrays(kind(x), y, [kind(x), tmp_path / "pool.npz"])
    assert digest(data) == digest(from_arrays(x, y, [x, x]))
    np.testing.assert_array_equal(features(kind(x), data.schema), x)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.integers(0, 10**8 - 1), st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_a_large_sparse_matrix_keeps_each_value(row):
    x = sparse.coo_array(([*row.values()], ([0] * len(row), [*row])), (2, 10**8), np.float32)
    data = from_arrays(x, [0, 1])
    first, second = data.labeled.strings["x"]
    pairs = (pair.split(":") for pair in first.split())
    assert {int(index): np.float32(value) for index, value in pairs} == {at: v for at, v in row.items() if v}
    assert (second, data.schema.sparse_width) == ("", 10**8)


@pytest.mark.parametrize("name", ["frame", "a.parquet", "a.jsonl", "a.csv", "lists.csv"])
def test_a_column_of_vectors(tmp_path, name):
    cells = [*(VECTORS[:5].tolist() if name == "lists.csv" else VECTORS[:5]), None]
    frame = pd.DataFrame({"size": 0.5, "e": cells, "colour": ["red", "blue"] * 3, "label": [0, 1] * 3})

    def saved(frame):
        path = tmp_path / name
        if name == "a.jsonl":
            frame.to_json(path, orient="records", lines=True)
        elif name != "frame":
            (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
        return frame if name == "frame" else path

    data, expected = read_training([saved(frame)]), np.c_[[0.5] * 6, np.r_[VECTORS[:5], np.full((1, 3), np.nan)]]
    assert data.schema.numbers == ("size", "e[0]", "e[1]", "e[2]")
    np.testing.assert_allclose(data.labeled.features, expected, atol=1e-6)
    assert read_training([saved(frame)], [], ReadOptions(ignore=("e",))).schema.numbers == ("size",)
    for rows in (slice(0, 1), slice(5, 6)):
        np.testing.assert_allclose(features(saved(frame[rows]), data.schema), expected[rows], atol=1e-6)
    with pytest.raises(InputError, match=r"column 'e'.*vector of 3 numbers"):
        features(saved(frame[:1].assign(e=[[1.5, 2, 3, 4]])), data.schema)


def test_the_sheet_with_the_label_or_the_one_asked_for(tmp_path):
    path, table = tmp_path / "a.xlsx", pd.DataFrame({"a": [1.5, 2.5], "b": 0.5, "label": ["x", "z"]})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Field": ["a", "label"], "Meaning": ["size", "kind"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="First", index=False)
        table.assign(a=[3.5, 4.5]).to_excel(book, sheet_name="Second", index=False)
    data = read_training([path])
    assert data.labeled.features[:, 0].tolist() == features(path, data.schema)[:, 0].tolist() == [1.5, 2.5]
    assert features(File(path, sheet="second"), data.schema)[:, 0].tolist() == [3.5, 4.5]
    with pytest.raises(InputError, match=r"no sheet 'Third'.*About, First, Second"):
        read_training([File(path, sheet="Third")])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig", "gb18030"])
def test_an_encoding(frame, write, small_blocks, encoding):
    path = write(frame.to_csv(index=False).encode(encoding))
    assert digest(read_training([File(path, encoding=encoding)])) == digest(read_training([frame]))


def test_a_wrong_encoding(write):
    with pytest.raises(InputError, match="not ascii text"):
        read_training([File(write("a,label\n1,é\n"), encoding="ascii")])
    with pytest.raises(InputError, match="no text encoding"):
        File("a.csv", encoding="zlib")


def test_columns_that_only_labeled_rows_fill_are_left_out():
    known = np.arange(200) < 50
    frame = pd.DataFrame({"x": np.arange(200) / 7, "rare": np.where(np.arange(200) == 3, 1.5, np.nan)})
    extra = pd.DataFrame({"reviewer": ["r1", "r2"] * 100, "seconds": 2.5, "label": ["a", "b"] * 100})
    frame = frame.join(extra[known])
    frame.loc[100, "seconds"] = 0.5
    data = read_training([frame])
    assert (data.schema.numbers, data.schema.strings, data.pool.features.shape) == (("x", "rare"), (), (150, 2))
    np.testing.assert_array_equal(features(frame[["rare", "x"]][known], data.schema), data.labeled.features)
    assert "seconds" in read_training([frame], [], ReadOptions(kinds={"seconds": "number"})).schema.numbers
    array = from_arrays(frame[["x", "seconds"]].to_numpy(), frame["label"])
    assert np.isnan(array.labeled.features).all(axis=0).tolist() == [False, True]
