from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(content: str | bytes, name: str = "data.csv") -> Path:
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def frame():
    """Every kind of column, with gaps, and some rows with no label."""
    count = 24
    rng = np.random.default_rng(0)
    width = np.round(rng.normal(0, 2000, count), 2)
    width[3] = np.nan
    return pd.DataFrame(
        {
            "id": [f"S{index:03}" for index in range(count)],
            "width": width,
            "count": rng.integers(0, 9, count),
            "made": pd.date_range("2024-01-03", periods=count, freq="5D"),
            "ok": rng.random(count) < 0.5,
            "colour": ["red", "blé", "green", None] * 6,
            "note": [f'a "long" text, number {index};\nwith a second line' for index in range(count)],
            "label": ["cat", "dog", None] * 8,
        }
    )


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a short CSV span many blocks."""
    monkeypatch.setattr("bbtf.data.formats.delimited.BLOCK_BYTES", 64)
    monkeypatch.setattr("bbtf.data.formats.delimited.BLOCK_BYTES_A_COLUMN", 1)
