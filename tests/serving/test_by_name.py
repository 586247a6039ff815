"""Rows keyed by column name get the answers that the trained model gives."""

import json
import shlex
import urllib.error
import urllib.request
from pathlib import Path

import cpp_loader
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import bbtf
from bbtf.cli import build_parser, main
from bbtf.data import Schema
from bbtf.runs.by_name import NamedColumns
from bbtf.runs.export import example_commands, export

ODD = "Income (k€) 'net' $(x)"


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 90
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            ODD: rng.normal(50, 9, n).round(1),
            "features": rng.normal(size=n).round(2),
            "City": rng.choice(["Köln", "Bonn", "Ulm"], n),
            "zip": rng.choice([50667, 53111], n),
            "member": rng.choice(["yes", "no"], n),
            "paid": rng.random(n) < 0.5,
        }
    )
    score = (frame["age"] > 50) * 1 + (frame["City"] == "Köln") + (frame["member"] == "yes") + frame["paid"]
    y = np.where(score + (frame["zip"] == 50667) > 2, "stay", "leave")
    return frame.astype(object).mask(rng.random(frame.shape) < 0.1, None), y


@pytest.fixture(scope="module")
def model(table):
    return bbtf.Classifier("logistic", kinds={"zip": "category"}).fit(*table)


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    model.save(run := tmp_path_factory.mktemp("by-name") / "run")
    return run


@pytest.fixture(scope="module")
def post(run):
    base = export(run, run.with_name("m")).parent
    with bbtf.serving.serve(base, "m", port=0, rest_api_port=-1) as server:
        yield lambda body, verb="predict": send(
            f"127.0.0.1:{server.rest_api_port}/v1/models/m:{verb}", json.dumps(body)
        )


def send(url, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return json.load(opener.open(f"http://{url}", body.encode(), timeout=60))
    except urllib.error.HTTPError as error:
        assert error.code == 400
        return json.load(error)["error"]


def by_name(*rows):
    return {"signature_name": "by_name", "instances": rows}


@given(st.data())
def test_keys_in_any_order_and_nulls_get_the_trained_models_answers(post, model, table, data):
    picked = table[0].iloc[data.draw(st.lists(st.integers(0, 89), min_size=1, max_size=5))]
    rows = [dict(data.draw(st.permutations(list(row.items())))) for row in picked.to_dict("records")]
    answers = pd.DataFrame(post(by_name(*rows))["predictions"])
    expected = model.predict_proba(picked)
    assert set(answers) >= {"label", "confidence", "classes", "probabilities"} and "embedding" not in answers
    assert answers["label"].tolist() == model.predict(picked).tolist()
    assert answers["classes"].tolist() == [["leave", "stay"]] * len(rows)
    np.testing.assert_allclose(answers["probabilities"].tolist(), expected, atol=1e-5)
    np.testing.assert_allclose(answers["confidence"], expected.max(1), atol=1e-5)


def test_null_is_missing_in_every_form(post, model, table):
    expected = model.predict_proba(pd.DataFrame([dict.fromkeys(table[0])]))[0]
    row = {"features": [None] * 5, "city": None, "zip": None}
    columns = {name: [None] for name in table[0]}
    for found in (
        post({"instances": [row]})["predictions"][0]["probabilities"],
        post({"signature_name": "by_name", "inputs": columns})["outputs"]["probabilities"][0],
        [score for _, score in post({"signature_name": "classify", "examples": [row]}, "classify")["results"][0]],
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_faults_name_the_column(post, table):
    row = table[0].iloc[0].to_dict()
    assert post(by_name(row | {"member": "maybe"})) == "column `member` must be true or false"
    assert "'age' takes float32 values" in post(by_name(row | {"age": "old"}))
    assert "'age' needs a list of rows, each with a single value" in post(by_name(row | {"age": [1, 2]}))
    assert post(by_name(row | {ODD: float("inf")})).startswith(f"column `{ODD}` is infinite")
    row["Age"] = row.pop("age")
    assert post(by_name(row)).endswith("lacks input 'age' and has the unknown input 'Age'")


def test_a_keyed_row_for_the_default_signature_is_shown_a_request_that_works(post, table):
    advice = post({"instances": [table[0].iloc[0].to_dict()]}).partition("To give columns by name, send ")[2]
    assert post(json.loads(advice))["predictions"][0]["label"] in ("leave", "stay")


def test_other_loaders_run_it(run):
    cpp_loader.assert_serves(run / "saved_model")
    loaded = tf.saved_model.load(run / "saved_model")
    numbers = {name: tf.ones(1) for name in ("age", "income_k_net_x", "features_7")}
    words = {name: tf.constant([""]) for name in ("city", "zip", "member", "paid")}
    assert loaded.signatures["by_name"](**numbers, **words)["classes"].numpy().tolist() == [[b"leave", b"stay"]]


def test_a_wide_table_has_an_input_for_each_column_and_one_for_a_vector(start, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 250))).add_prefix("Sensor ")
    frame.insert(7, "ok", rng.random(30) < 0.5)
    vectors = [None, *rng.normal(size=(29, 2)).tolist()]
    for index in (1, 0):
        frame.insert(3, f"e[{index}]", [vector[index] if vector else np.nan for vector in vectors])
    model = bbtf.Classifier("logistic").fit(frame, np.arange(30) % 3)
    model.save(tmp_path / "run")
    cpp_loader.assert_serves(tmp_path / "run/saved_model")
    assert "by_name" in tf.saved_model.load(tmp_path / "run/saved_model").signatures
    server, _ = start(export(tmp_path / "run", tmp_path / "m").parent, "m", rest_api_port=-1)
    body = json.dumps(by_name(*frame.iloc[:, ::-1].drop(columns=["e[0]", "e[1]"]).assign(e=vectors).to_dict("records")))
    answers = pd.DataFrame(send(f"127.0.0.1:{server.rest_api_port}/v1/models/m:predict", body)["predictions"])
    np.testing.assert_allclose(answers["probabilities"].tolist(), model.predict_proba(frame), atol=1e-5)


def test_the_commands_that_export_prints_work(run, start, tmp_path, capsys):
    assert main(["export", str(run), str(base := tmp_path / "it's a:model")]) == 0
    printed = capsys.readouterr()
    assert printed.out == f"{base / '1'}\n"
    serve, (curl, url, flag, body) = map(shlex.split, printed.err.splitlines()[-2:])
    args = build_parser().parse_args(serve[1:])
    server, _ = start(args.model_base_path, args.model_name, rest_api_port=-1)
    answer = send(url.replace("localhost:8501", f"127.0.0.1:{server.rest_api_port}"), body)
    assert (curl, flag, answer["predictions"][0]["classes"]) == ("curl", "-d", ["leave", "stay"])


def test_a_long_example_is_read_from_a_file(publish, tmp_path, monkeypatch):
    publish("abc", tmp_path / "run/saved_model")
    monkeypatch.setattr("bbtf.runs.export.MAX_INLINE", 10)
    body = shlex.split(example_commands(export(tmp_path / "run", tmp_path / "m"))[1])[-1]
    assert json.loads(Path(body.removeprefix("@")).read_text())["instances"] == [{"features": [0, 0, 0]}]


@pytest.mark.parametrize("schema", [Schema((3,)), Schema((8, 8, 1)), Schema((2001,), tuple(map(str, range(2001))))])
def test_columns_without_names_or_too_many_have_no_such_signature(schema):
    assert NamedColumns(schema).specs == {}
