"""Config files: the examples in serving/, and bad ones."""

import json
import re
from pathlib import Path

import pytest
import yaml

from bbtf.cli import build_parser
from bbtf.cli.serve import read_options
from bbtf.errors import InputError
from bbtf.serving import config

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "serving"


def test_the_compose_files_flags_and_configs_serve_here_too(start, publish, tmp_path):
    [service] = yaml.safe_load((EXAMPLES / "compose.yaml").read_text())["services"].values()
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    for path in EXAMPLES.glob("*.config"):
        (tmp_path / path.name).write_text(path.read_text().replace("/models/", f"{tmp_path}/"))
    for version in "123":
        publish("abc", tmp_path / "bbtf" / version)
    flags = [flag.replace("/config/", f"{tmp_path}/") for flag in service["command"]]
    options = vars(read_options(build_parser().parse_args(["serve", *flags, "--port=0"]))).copy()
    del options["model_base_path"], options["model_name"]
    assert start(**options)[1].predict("bbtf", features=[[1, 2, 3]]).model_spec.version.value == 3

    _, caller = start(model_config_file=str(tmp_path / "canary.config"))
    assert caller.predict("bbtf", {"version_label": "canary"}, features=[[1, 2, 3]]).model_spec.version.value == 2


def test_the_dockerfile_copies_files_that_exist_and_gives_flags_that_parse():
    text = (EXAMPLES / "Dockerfile").read_text()
    let_in = (EXAMPLES / "Dockerfile.dockerignore").read_text().splitlines()
    sources = [name for line in re.findall("^COPY (.*)", text, re.M) for name in line.split()[:-1]]
    assert sources and [name for name in sources if not (ROOT / name).exists() or f"!{name}" not in let_in] == []
    entrypoint, default = map(json.loads, re.findall("^(?:ENTRYPOINT|CMD) (.*)", text, re.M))
    assert read_options(build_parser().parse_args(entrypoint[1:] + default)).model_base_path == "/models/bbtf"


def test_batching_parameters(tmp_path):
    (path := tmp_path / "batching").write_text(
        """max_batch_size { value: 1000 } enable_large_batch_splitting { value: true }
        max_execution_batch_size { value: 16 } allowed_batch_sizes: [4, 16] batch_timeout_micros {}"""
    )
    settings = config.read_batching(str(path))
    assert (settings.max_batch_size, settings.allowed_batch_sizes, settings.batch_timeout_micros) == (16, (4, 16), 0)


@pytest.mark.parametrize(
    ("read", "text", "fault"),
    [
        (config.read_batching, "max_batch_size: 3", "not a BatchingParameters"),
        (config.read_batching, "max_batch_size { value: 0 }", "max_batch_size must be from 1"),
        (config.read_batching, "allowed_batch_sizes: [8, 4]", "must rise"),
        (config.read_metrics_path, 'prometheus_config { enable: true path: "x" }', "slash"),
        (config.read_credentials, 'server_key: "key.pem"', "server_key must hold PEM text"),
        (
            config.read_credentials,
            'server_key: "-----BEGIN" server_cert: "-----BEGIN" client_verify: true',
            "custom_ca",
        ),
        (config.read_credentials, 'server_key: "SECRET', "line 1"),
    ],
)
def test_bad_files(tmp_path, read, text, fault):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=fault) as caught:
        read(str(path))
    assert str(path) in str(caught.value) and "SECRET" not in str(caught.value)
