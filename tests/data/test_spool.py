"""Rows past the memory budget go to disk, and read the same."""

import gc
import resource
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bbtf.data import ReadOptions, digest, from_arrays, read_training
from bbtf.data.spool import stack
from bbtf.errors import InputError


@pytest.fixture
def little_memory(monkeypatch, tmp_path):
    (tmp_path / "spool").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "spool"))
    monkeypatch.setattr("bbtf.data.spool.MEMORY_BYTES", 100)
    monkeypatch.setattr("bbtf.data.formats.delimited.BLOCK_BYTES", 2**14)
    monkeypatch.setattr("bbtf.data.formats.delimited.BLOCK_BYTES_A_COLUMN", 1)
    monkeypatch.setattr("bbtf.data.formats.delimited.SAMPLE_BYTES", 2**12)
    monkeypatch.setattr("bbtf.data.table.BATCH_CELLS", 2**14)


@pytest.mark.parametrize(("count", "mapped"), [(0, False), (16, False), (17, True), (500, True)])
def test_stack_is_concatenate(little_memory, tmp_path, count, mapped):
    values = np.asfortranarray(np.arange(count * 6).reshape(count, 2, 3), np.uint8)
    stacked = stack(iter(np.array_split(values, 7)))
    np.testing.assert_array_equal(stacked, values, strict=True)
    assert isinstance(stacked, np.memmap) == mapped
    assert not list((tmp_path / "spool").iterdir())


@pytest.mark.parametrize("blocks", [[], [np.array([None])], [np.zeros((1, 2)), np.zeros((2, 1))]])
def test_stack_refuses_what_makes_no_array(blocks):
    with pytest.raises(ValueError, match="block"):
        stack(blocks)


@pytest.mark.parametrize("source", ["csv", "parquet", "two npy", "labels in csv", "labels in npy", "labels apart"])
def test_a_large_pool_is_never_in_memory(little_memory, tmp_path, source):
    x = np.random.default_rng(0).integers(0, 9, (12_000, 100)).astype(np.float32)
    y = np.where(np.arange(len(x)) % 1000 < 2, np.arange(len(x)) % 2, np.nan)
    labeled, pool, whole = x[y >= 0], x[np.isnan(y)], np.column_stack([x, y])
    files, pools, options = [tmp_path / "labeled.npz"], [], ReadOptions()
    np.savez(files[0], x=labeled, y=y[y >= 0])
    if source == "csv":
        np.savetxt(tmp_path / "pool.csv", pool, "%d", ",")
    elif source == "parquet":
        pd.DataFrame(pool).to_parquet(tmp_path / "pool.parquet")
    elif source == "two npy":
        np.save(tmp_path / "pool1.npy", pool[:5000])
        np.save(tmp_path / "pool2.npy", pool[5000:].astype(np.float64))
    else:
        files, options = [tmp_path / f"whole.{'csv' if 'csv' in source else 'npy'}"], ReadOptions(label="last")
        np.savetxt(files[0], whole, "%g", ",") if "csv" in source else np.save(files[0], whole)
    pools = sorted(tmp_path.glob("pool*"))
    gc.collect()
    tracemalloc.start()
    data = from_arrays(x, y) if source == "labels apart" else read_training(files, pools, options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(data.pool.features, np.memmap)
    assert peak < x.nbytes / 2
    np.testing.assert_array_equal(data.pool.features, pool)
    np.testing.assert_array_equal(data.labeled.features, labeled)


def test_a_mixed_table_reads_the_same_from_disk(frame, write, request, monkeypatch):
    path = write(frame.to_csv(index=False))
    expected = digest(read_training([path], [path]))
    request.getfixturevalue("little_memory")
    monkeypatch.setattr("bbtf.data.formats.delimited.BLOCK_BYTES", 256)
    data = read_training([path], [path])
    assert isinstance(data.pool.features, np.memmap)
    assert digest(data) == expected


def test_a_refusal_names_the_row_after_labeled_rows_are_split_off(little_memory, write):
    with pytest.raises(InputError, match=r"row 204, column 'x'.*infinite"):
        read_training([write("x,label\n" + "1.5,a\n2.5,\n3.5,b\n4.5,\n" * 50 + "1,a\n2,\ninf,\n")])


def test_a_full_disk_is_explained(little_memory):
    limit, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        with pytest.raises(InputError, match=r"can't be kept in .*spool.*Set TMPDIR"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limit[1]))
            stack(np.zeros(100) for _ in range(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        signal.signal(signal.SIGXFSZ, handler)
