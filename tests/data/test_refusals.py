"""Bad input gets a message that names the file, the row and the column."""

import bz2
import contextlib
import gzip
import lzma
import subprocess
import sys
import tarfile
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbtf.data import ReadOptions, read_training
from bbtf.errors import InputError

HEAD = "a,b,label\n1,2,x\n3,4,z\n"
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": partial(bz2.compress, compresslevel=1),
    ".xz": lambda data: lzma.compress(data, preset=0),
}
COMPRESSORS[".zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("a,b,label\n", "has no rows"),
        (HEAD + "\n5,6,7,x\n1,2,x\n", "row 5: 4 cell.*3 columns"),
        (HEAD + "5,6", "row 4: 2 cell.*cut off"),
        (HEAD + '5,6,"x', "row 4: a quote is never closed"),
        (HEAD + "5,-inf,x\n", "row 4, column 'b'.*infinite"),
        (HEAD + "5,1e39,\n", "row 4, column 'b'.*too large"),
        (HEAD + "Total,6,\n", "row 4.*totals"),
        ("a,b,label\nmm,kg,\n1,2,x\n3,4,z\n", "row 2, column 'a': 'mm'.*units"),
        ("a,a,label\n1,2,x\n3,4,z\n", "both called 'a'"),
        ("a\tlabel\n1,234\tx\n5\tz\n", "decimals or thousands"),
        ('a,b,label\n"1,5",2.125,x\n"2,5",3,z\n', "'2.125' may stand for decimals or thousands"),
        ("label\nx\nz\n", "no column left"),
        ((HEAD + "5,6,é\n").encode("cp1252"), "row 4: this is not UTF-8"),
        (HEAD.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_csv(write, content, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_training([write(content)])


@pytest.mark.parametrize(
    ("line", "message"),
    [("1,inf", "row 103, column 2"), ("1,2,3\n4", "row 103: 3 cell"), ("1,x", "row 103, column 2: 'x'")],
)
def test_rows_are_counted_across_blocks_and_empty_lines(write, small_blocks, line, message):
    pool = write("1.5,2\n" * 50 + "\n  \n" + "1.5,2\n" * 50 + f"{line}\n" + "1.5,2\n" * 50, "pool.csv")
    with pytest.raises(InputError, match=f"pool.csv, {message}"):
        read_training([write(HEAD)], [pool])


def test_a_ragged_first_row_is_no_title(write):
    with pytest.raises(InputError, match="row 1: 1 cell"):
        read_training([write(HEAD)], [write("1\n1,2\n3,4\n", "pool.csv")])


def test_paths_that_are_no_files(tmp_path):
    for path, message in [(tmp_path / "no.csv", "No such file"), (tmp_path, "a folder")]:
        with pytest.raises(InputError, match=message):
            read_training([path])


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.xz", "a.zip", "a.tar.gz", "a.parquet", "a.xlsx", "a.npy", "a.npz"])
def test_a_file_that_is_cut_off(frame, tmp_path, name):
    path, x = tmp_path / name, np.ones((50, 3))
    savers = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    savers |= {".npy": lambda path: np.save(path, x), ".npz": lambda path: np.savez(path, x=x)}
    savers.get(path.suffix, frame.to_csv)(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name} can't be read"):
        read_training([path])


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (np.ones((2, 50)), "transposed"),
        (np.ones((50, 5)), "5 columns, but the labeled rows have 2"),
        (np.ones((5, 2, 2)), r"shape \(2, 2\)"),
        (np.ones(2), "Reshape"),
        (np.array([[1, 2], [3, 1e39]]), "row 2, column 2.*too large"),
        (np.array([[1, None]]), "pickle"),
        (np.array([["a", "b"]]), "must hold numbers"),
    ],
)
def test_bad_pool_array(write, tmp_path, pool, message):
    np.save(tmp_path / "pool.npy", pool)
    with pytest.raises(InputError, match=f"pool.npy.*{message}"):
        read_training([write(HEAD)], [tmp_path / "pool.npy"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.eye(2)}, "has no labels"),
        ({"x": np.eye(2), "y": [1, 2, 3]}, "2 rows, but y has 3"),
        ({"x": np.eye(2), "y": np.array(["a", None])}, "pickle"),
        ({"a": np.eye(2), "b": [1, 2]}, "holds a, b"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=f"a.npz.*{message}"):
        read_training([tmp_path / "a.npz"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ("c",)}, r"no column 'c' \(--ignore\)"),
        ({"id": "label"}, "is the label"),
        ({"kinds": {"a": "float"}}, "the kinds are"),
        ({"date_order": "dmy"}, "day-first"),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(InputError, match=message):
        read_training([write(HEAD)], [], ReadOptions(**options))


def test_a_pool_that_lacks_a_column(write):
    with pytest.raises(InputError, match=r"pool.csv lacks 1 column.*: b"):
        read_training([write(HEAD)], [write("a,c\n1,2\n", "pool.csv")])


def test_lists_in_cells():
    with pytest.raises(InputError, match="column 'a': cells of the type list"):
        read_training([pd.DataFrame({"a": [["p"], ["q"]], "label": ["x", "z"]})])


@pytest.mark.parametrize(
    ("limit", "value", "text", "message"),
    [
        ("COLUMNS", 2, HEAD, "3 columns, and the limit is 2"),
        ("CATEGORIES", 2, "c,label\np,x\nq,z\nr,x\n", "3 categories"),
        ("CELL_LENGTH", 5, "c,label\np,x\nlonger,z\n", "row 3, column 'c'.*limit of 5"),
        ("ROW_BYTES", 100, HEAD + '1,2,"' + "x\n" * 200, "row 4: the row is over the limit"),
        ("UNPACKED_BYTES", 1000, HEAD + "1,2,x\n" * 200, "when unpacked"),
        ("PACKING_RATIO_FROM_BYTES", 1000, HEAD + "\n" * 100_000, "times its size"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_limits(write, monkeypatch, limit, value, text, message):
    monkeypatch.setattr(f"bbtf.data.limits.{limit}", value)
    with pytest.raises(InputError, match=message):
        read_training([write(gzip.compress(text.encode()), "data.csv.gz")])


@pytest.mark.parametrize("filler", [b"\n", b",,\r\n", b"1,2,x\n"])
@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zst", "a.zip", "a.tgz"])
def test_a_bomb_is_refused(tmp_path, monkeypatch, name, filler):
    monkeypatch.setattr("bbtf.data.limits.PACKING_RATIO_FROM_BYTES", 2**20)
    plain, path = tmp_path / "a.csv", tmp_path / name
    plain.write_bytes(HEAD.encode() + filler * (2**22 // len(filler)))
    if name == "a.zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(plain, "a.csv")
    elif name == "a.tgz":
        with tarfile.open(path, "w:gz") as archive:
            archive.add(plain, "a.csv")
    else:
        path.write_bytes(COMPRESSORS[path.suffix](plain.read_bytes()))
    with pytest.raises(InputError, match="times its size"):
        read_training([path])


def test_noise_does_not_hide_a_bomb(write, monkeypatch):
    monkeypatch.setattr("bbtf.data.limits.PACKING_RATIO_FROM_BYTES", 2**20)
    noise = "".join(f"{a},{b},x\n" for a, b in np.random.default_rng(0).random((20_000, 2)))
    with pytest.raises(InputError, match="times its size"):
        read_training([write(gzip.compress((HEAD + noise + "\n" * 2**23).encode()), "a.gz")])


def test_typed_files_that_unpack_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr("bbtf.data.limits.PACKING_RATIO_FROM_BYTES", 2**20)
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((2**19, 1)), y=[0, 1])
    pd.DataFrame({"a": np.zeros(2**21), "label": 1}).to_parquet(tmp_path / "runs.parquet")
    pd.DataFrame({"a": pd.Categorical(["x" * 10_000] * 1000), "label": 1}).to_parquet(tmp_path / "texts.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="times its size"):
            read_training([path])


def test_empty_lines_cost_nothing_for_each_column(write):
    header, row = ",".join(f"c{at}" for at in range(2000)), "1.5," * 2000
    data = read_training([write(f"{header},label\n{row}a\n" + "\n" * 500_000 + f"{row}b\n")])
    assert data.labeled.features.shape == (2, 2000)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*',,,;\t"\n\n\r -.\0', "1", "2.5", "x", "NA", "yes", "1/2/2024", HEAD]), max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces), newline="")
    with contextlib.suppress(InputError):
        data = read_training([path], [path], ReadOptions(label="last"))
        assert len(data.y) == len(data.labeled) >= len(data.classes) >= 2


def test_reading_does_not_import_tensorflow():
    code = "import sys, bbtf.data; print('tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
