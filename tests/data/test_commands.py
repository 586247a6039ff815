"""`evaluate` and `suggest` over many chunks, with a rule in place of a trained model."""

import json
from argparse import Namespace

import numpy as np
import pytest

from bbtf.cli import evaluate, suggest
from bbtf.data import Schema


class Rule:
    """x is the probability of b."""

    schema, classes = Schema((1,), ("x",), label="label", group="site", columns=("x", "site", "label")), ("a", "b")

    def answer(self, rows):
        assert 0 < len(rows) < 20
        x = rows.features[:, 0]
        return (x > 0.5).astype(int), np.column_stack([1 - x, x])

    def embed(self, rows):
        return rows.features


@pytest.fixture(autouse=True)
def rule(monkeypatch, small_blocks):
    for command in (evaluate, suggest):
        monkeypatch.setattr(command, "open_run", lambda run, file: Rule())
    monkeypatch.setattr("bbtf.runs.folder.read_config", lambda run: {"positive": "b"})


def test_evaluate_joins_the_chunks(write, capsys):
    path = write("x,site,label\n" + "0.9,p,b\n0.1,p,a\n" * 15 + "0.5,p,\n" * 30 + "0.8,q,a\n" * 10)
    evaluate.run(Namespace(run=None, sheet=None, encoding=None, labeled=path, json=True))
    scores = json.loads(capsys.readouterr().out)
    assert (scores["rows"], scores["accuracy"], scores["map"], scores["auc"]) == (40, 0.75, 0.5, 1)


def test_suggest_passes_over_labeled_rows_in_every_chunk(write, tmp_path):
    path = write("x,site,label\n" + "0.5,p,a\n" * 30 + "0.45,q,\n" + "0.5,p,b\n" * 30 + "0.6,r,\n")
    suggest.run(Namespace(run=None, sheet=None, encoding=None, file=path, n=5, out=tmp_path / "next.csv"))
    assert (tmp_path / "next.csv").read_text() == "x,site,label\n0.45,q,\n0.6,r,\n"
