"""Finding a model's files. The hub's client is replaced, so nothing here needs the network."""

import shutil
from types import SimpleNamespace

import httpx2
import huggingface_hub
import pytest
from huggingface_hub.errors import RepositoryNotFoundError
from tiny_encoders import write_bert

from bbtf import InputError
from bbtf.pretrained import Unavailable, fetch, hub

COMMIT = "c0ffee" + "0" * 34


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    hub._from_hub.cache_clear()
    return tmp_path / "cache"


def answer(monkeypatch, outcome):
    def model_info(*args, **kwargs):
        if isinstance(outcome, Exception):
            raise outcome
        files = [SimpleNamespace(rfilename=name, size=size) for name, size in outcome.items()]
        return SimpleNamespace(sha=COMMIT, siblings=files)

    monkeypatch.setattr(huggingface_hub, "model_info", model_info)


def store(cache, folder):
    home = cache / "models--acme--tiny"
    shutil.copytree(folder, home / "snapshots" / COMMIT)
    (home / "refs").mkdir()
    (home / "refs/main").write_text(COMMIT)
    return str(home / "snapshots" / COMMIT)


def test_a_download_is_announced_before_it_starts_and_only_then(bert, cache, monkeypatch, caplog):
    def download(name, revision, allow_patterns):
        assert "Downloading acme/tiny (12 MB) from huggingface.co" in caplog.text
        assert "pytorch_model.bin" not in allow_patterns
        return cache / "models--acme--tiny/snapshots" / revision if revision else store(cache, bert)

    answer(monkeypatch, {"model.safetensors": 11_000_000, "vocab.txt": 1_000_000, "pytorch_model.bin": 10**9})
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert fetch("acme/tiny").pinned == fetch(f"acme/tiny@{COMMIT}").pinned == f"acme/tiny@{COMMIT}"
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_without_a_network_the_cache_is_used_or_the_error_is_distinct(bert, cache, monkeypatch):
    answer(monkeypatch, httpx2.ConnectTimeout("no answer"))
    with pytest.raises(Unavailable, match="acme/tiny is not in the cache"):
        fetch("acme/tiny")
    store(cache, bert)
    assert fetch("acme/tiny").revision == fetch(f"acme/tiny@{COMMIT}").revision == COMMIT


def test_a_wrong_name_is_no_matter_of_the_network(monkeypatch):
    response = httpx2.Response(404, request=httpx2.Request("GET", "http://localhost"))
    answer(monkeypatch, RepositoryNotFoundError("not found", response=response))
    with pytest.raises(InputError, match="acme/typo is neither a folder nor a model") as caught:
        fetch("acme/typo")
    assert not isinstance(caught.value, Unavailable)


def test_a_model_with_only_a_pickle_is_not_downloaded(monkeypatch):
    answer(monkeypatch, {"config.json": 1, "pytorch_model.bin": 1})
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        fetch("acme/old")


def test_a_folder_is_pinned_by_its_content(tmp_path):
    folder = write_bert(tmp_path / "me@work")
    pinned = fetch(str(folder)).pinned
    assert fetch(pinned).folder == folder
    write_bert(folder, seed=1)
    with pytest.raises(InputError, match="is no longer revision"):
        fetch(pinned)
