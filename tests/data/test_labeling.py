"""Rows written for labeling are whole, and `read_training` takes them back."""

import csv
import io
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bbtf.data import ReadOptions, Schema, read_rows, read_training, write_for_labeling
from bbtf.errors import InputError

PLACES = [17, 2, 9]


def suggested(source, schema, places=PLACES):
    stream = io.StringIO()
    write_for_labeling(stream, source, schema, places)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


def as_typed(cell):
    with suppress(ValueError):
        return float(cell)
    return cell or None


@pytest.fixture(params=["next.csv", "next.xlsx"])
def hand_back(request, tmp_path):
    """Labels two of three suggested rows, and checks training with that file before and after the first one."""

    def hand_back(labeled, pool, labels, **options):
        before = read_training([labeled], [pool], ReadOptions(**options))
        header, *rows = suggested(pool, before.schema)
        at = header.index("label" if before.schema.numbers is None else before.schema.label)
        assert [row[at] for row in rows] == [""] * 3
        rows[0][at], rows[2][at] = labels
        path = tmp_path / request.param
        if path.suffix == ".csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([header, *rows])
        else:
            book = openpyxl.Workbook()
            for row in [header, *rows]:
                book.active.append(list(map(as_typed, row)))
            book.save(path)
        [source] = read_rows(pool, before.schema)
        for files in ([labeled, path], [path, labeled]):
            after = read_training(files, [pool], ReadOptions(**options))
            assert (after.classes, after.schema.shape) == (before.classes, before.schema.shape)
            assert (len(after.y), len(after.pool)) == (len(before.y) + 2, len(before.pool) + 1)
            new = slice(0, 2) if files[0] is path and before.schema.numbers is not None else slice(-2, None)
            np.testing.assert_equal(after.labeled[new].inputs(), source[np.array([17, 9])].inputs())
            assert after.y[new].tolist() == [1, 0]
        return header

    return hand_back


@pytest.mark.parametrize("name", ["pool.csv", "european.csv", "pool.parquet", "pool.xlsx"])
def test_a_named_table(frame, tmp_path, hand_back, name):
    frame = frame.rename(columns={"label": "Outcome", "count": "+count"})
    frame.loc[[17, 2, 9], "colour"] = ["=A1", "-x", "'tis"]
    frame.loc[[17, 9], "width"] = [-1.125, 0.1 + 0.2]
    frame.loc[9, "note"] = "@someone said that this is a long text"
    pool, path = frame.drop(columns="Outcome"), tmp_path / name
    if name == "european.csv":
        pool.to_csv(path, index=False, sep=";", decimal=",")
    else:
        {".csv": pool.to_csv, ".parquet": pool.to_parquet, ".xlsx": pool.to_excel}[path.suffix](path, index=False)
    header = hand_back(frame, path, ["dog", "cat"], label="Outcome")
    assert header == ["id", "width", "'+count", "made", "ok", "colour", "note", "Outcome"]


@pytest.mark.parametrize("label", ["first", "last"])
@pytest.mark.parametrize("pool", ["features", "no label", "whole", "npy"])
def test_a_table_with_no_header(tmp_path, hand_back, label, pool):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3))).assign(row=range(30))
    table.insert(0 if label == "first" else 4, "y", [3, 4] * 15)
    table.to_csv(tmp_path / "labeled.csv", index=False, header=False)
    path = tmp_path / ("pool.npy" if pool == "npy" else "pool.csv")
    if pool == "npy":
        np.save(path, table[[0, 1, 2]])
    else:
        columns = {"features": table[[0, 1, 2]], "no label": table.drop(columns="y"), "whole": table.assign(y=None)}
        columns[pool].to_csv(path, index=False, header=False)
    hand_back(tmp_path / "labeled.csv", path, ["4", "3"], label=label)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((4,), "f4"), ((4,), ">f8"), ((4,), "f2"), ((1,), "i8"), ((4,), "?"), ((3, 2), "u1"), ((3, 2, 3), "u1")],
)
def test_arrays(tmp_path, hand_back, shape, dtype):
    x = np.random.default_rng(0).uniform(0, 255, (30, *shape)).astype(dtype)
    np.savez(tmp_path / "labeled.npz", x=x, y=[3, 4] * 15)
    np.save(tmp_path / "pool.npy", x[::-1])
    assert hand_back(tmp_path / "labeled.npz", tmp_path / "pool.npy", ["4", "3"])[:2] == ["label", "column_1"]


def test_an_array_pool_takes_the_names_of_the_labeled_table(hand_back):
    x = np.random.default_rng(0).normal(size=(30, 2))
    x[17, 0] = np.nan
    labeled = pd.DataFrame({"kind": [3, 4] * 15, "a": x[:, 0], "b": x[:, 1]})
    assert hand_back(labeled, x, ["4", "3"], label="first") == ["kind", "a", "b"]


def test_cells_stay_as_they_were_across_blocks_and_empty_rows(write, small_blocks):
    schema = Schema((1,), ("x",), label="label", columns=("x", "label"))
    lines = [f"00{row},0.12345678901234567890{row},1234567890123456789{row},NA\n\n" for row in range(20)]
    assert suggested(write("id,x,other,label\n" + "".join(lines)), schema) == [
        ["id", "x", "other", "label"],
        *([*lines[row].split(",")[:3], ""] for row in PLACES),
    ]


def test_no_cell_is_a_formula_and_numbers_keep_their_value(write):
    schema = Schema((1,), ("x",), label="label", columns=("x", "label"))
    path = write('x,=note\n-$5,=1+1\n"1,234.5", @a\n--,-3\n')
    expected = [["x", "'=note", "label"], ["-5.0", "'=1+1", ""], ["1234.5", "'@a", ""], ["", "-3", ""]]
    assert suggested(path, schema, [0, 1, 2]) == expected


def test_typed_columns_lose_nothing(tmp_path):
    times = pd.to_datetime(["2024-01-31 09:30:00.25", "2024-01-31 09:30:00.00"], utc=True).as_unit("ms")
    pd.DataFrame({"x": 0.1 + 0.2, "n": 2**60 + 1, "at": times, "tags": [["a", "b"], None]}).to_parquet(
        tmp_path / "a.pq"
    )
    assert suggested(tmp_path / "a.pq", Schema((1,), ("x",)), [0, 1])[1:] == [
        ["", "0.30000000000000004", str(2**60 + 1), "2024-01-31 09:30:00.250Z", "['a', 'b']"],
        ["", "0.30000000000000004", str(2**60 + 1), "2024-01-31 09:30:00Z", ""],
    ]


def test_there_is_room_for_a_group_that_the_pool_lacks(write):
    schema = read_training([write("x,site,label\n1.5,a,p\n2.5,b,q\n")], [], ReadOptions(group="site")).schema
    assert suggested(write("x\n3.5\n"), schema, [0]) == [["x", "site", "label"], ["3.5", "", ""]]


def test_row_numbers_are_no_feature_beside_a_scattered_few_of_them():
    first = pd.DataFrame({"n": range(20), "x": 0.5, "label": ["a", "b"] * 10})
    picked = pd.DataFrame({"n": [900, 31, 407], "x": 1.5, "label": "a"})
    assert [read_training(files).schema.numbers for files in ([first, picked], [picked, first])] == [("x",)] * 2


def test_refusals(write):
    with pytest.raises(InputError, match="has only 1 rows"):
        suggested(write("x\n3.5\n"), Schema((1,), ("x",)), [1])
    with pytest.raises(InputError, match="150,529 columns"):
        suggested(np.zeros((1, 224, 224, 3), np.uint8), Schema((224, 224, 3)), [0])
