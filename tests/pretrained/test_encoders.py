"""The encoders against NumPy, and the default models against values from `transformers`."""

import json

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from tiny_encoders import PIECES, image_vector, text_vector, tokens, write_bert, write_json, write_vit

from bbtf import InputError
from bbtf.features.pretrained import DEFAULT_MODELS
from bbtf.pretrained import load
from bbtf.pretrained.loading import _interpolated

FRAGMENTS = [
    *["red", "Red", "cards", "un", "able", "ing", "z", "a", " ", " ", "\t", "\xa0", "\u2028", "!", "##", "«", "$"],
    *["Café", "E\u0301", "İ", "中", "文", "한", "ß", "😀", "\u200d", "\ufe0f", "\0", "\x07", "\x0b", "\ufffd"],
]
texts = st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), max_size=5)


def strings(values):
    return tf.constant(values, tf.string)


@pytest.fixture(scope="module")
def encoder(bert):
    return load(str(bert))


@given(texts)
@example(["", "a" * 100, "a" * 101, "red " * 5000, "unablez", "[SEP]"])
def test_tokens(encoder, texts):
    assert encoder.tokenizer(strings(texts)).to_list() == [tokens(text) for text in texts]


def test_tokens_by_example(encoder):
    found = encoder.tokenizer(strings(["Unable CAFÉ,中文 z", b"red\xff \xe4\xb8"])).to_list()
    assert [[PIECES[token] for token in row[1:-1]] for row in found] == [
        ["un", "##able", "cafe", ",", "中", "[UNK]", "[UNK]"],
        ["red"],
    ]


def test_a_cased_tokenizer_from_tokenizer_json(tmp_path):
    (write_bert(tmp_path) / "vocab.txt").unlink()
    model = {"type": "WordPiece", "vocab": {piece: index for index, piece in enumerate(PIECES)}}
    normalizer = {"type": "BertNormalizer", "lowercase": False}
    write_json(tmp_path / "tokenizer.json", {"model": model, "normalizer": normalizer, "added_tokens": []})
    text = "Red red é E 한 red red"
    assert load(str(tmp_path), tokens=7).tokenizer(strings([text])).to_list() == [tokens(text, lower=False, most=7)]


@given(texts)
@example(["red " * (n % 23) + "abcde"[n % 5] for n in range(150)])
def test_a_text_has_the_same_vector_in_any_batch(bert, encoder, texts):
    expected = np.reshape([text_vector(bert, text) for text in texts], (len(texts), 16))
    np.testing.assert_allclose(encoder(strings(texts)), expected, atol=1e-5)


@pytest.mark.parametrize("mode, pool", [("cls_token", lambda x: x[0]), ("max_tokens", lambda x: x.max(0))])
def test_pooling_and_prefix_follow_the_model(tmp_path, mode, pool):
    folder = write_bert(tmp_path / "e5-small-v2")
    write_json(folder / "1_Pooling/config.json", {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True})
    expected = [text_vector(folder, "query: " + text, pool) for text in ("red", "blue cards")]
    np.testing.assert_allclose(load(str(folder))(strings(["red", "blue cards"])), expected, atol=1e-5)


def test_weights_under_a_head_with_old_names_in_bfloat16(bert, tmp_path):
    weights = load_file(write_bert(tmp_path) / "model.safetensors")
    old = {
        "bert." + name.replace("Norm.weight", "Norm.gamma"): w.astype(ml_dtypes.bfloat16) for name, w in weights.items()
    }
    save_file(old, tmp_path / "model.safetensors")
    np.testing.assert_allclose(load(str(tmp_path))(strings(["red"]))[0], text_vector(bert, "red"), atol=0.02)


@pytest.mark.parametrize("family", ["dinov2", "vit"])
def test_image_vectors(tmp_path, family):
    encoder = load(str(write_vit(tmp_path, family)), size=14)
    images = np.random.default_rng(0).integers(256, size=(60, 12, 12, 3), dtype=np.uint8)
    expected = [image_vector(tmp_path, image, family) for image in images]
    np.testing.assert_allclose(encoder(images), expected, atol=1e-5)
    np.testing.assert_allclose(encoder(strings([tf.io.encode_png(images[7]).numpy()])), expected[7:8], atol=1e-5)
    gray = images[:1, :, :, 0]
    np.testing.assert_allclose(encoder(gray)[0], image_vector(tmp_path, np.dstack([gray[0]] * 3), family), atol=1e-5)
    assert encoder(images[:0]).shape == (0, 16)


def test_positions_are_interpolated_with_pytorchs_kernel():
    """Halfway between samples its weights are -3, 19, 19 and -3 over 32, and edges repeat."""
    halved = np.array([[16, 19, -3, 0], [0, -3, 19, 16]]) / 32
    grid = np.random.default_rng(0).random((4, 4))
    np.testing.assert_allclose(_interpolated(grid.reshape(16, 1), 2).reshape(2, 2), halved @ grid @ halved.T)


@pytest.mark.parametrize(
    "file, change, message",
    [
        ("config.json", {"model_type": "mpnet"}, "model_type is 'mpnet', and bbtf runs only 'bert' or"),
        ("config.json", {"hidden_act": "relu"}, "hidden_act is 'relu'"),
        ("config.json", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("config.json", {"num_hidden_layers": 3}, "lacks the weight encoder.layer.2"),
        ("config.json", {"hidden_size": 32}, "don't match each other"),
        ("config.json", b"{", "config.json is damaged"),
        ("config.json", b"[]", "incomplete"),
        ("model.safetensors", b"\x80\x04not weights", "model.safetensors is damaged"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("vocab.txt", None, "neither tokenizer.json nor vocab.txt"),
        ("tokenizer.json", {"model": {"type": "Unigram"}}, "tokenizer is 'Unigram'"),
        ("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}, "BertJapaneseTokenizer"),
        ("modules.json", b'[{"type": "sentence_transformers.models.Dense"}]', "module is 'Dense'"),
        ("1_Pooling/config.json", {"pooling_mode_lasttoken": True}, "pools by pooling_mode_lasttoken"),
    ],
)
def test_a_model_that_cant_be_run_faithfully_is_refused(tmp_path, file, change, message):
    path = write_bert(tmp_path) / file
    if isinstance(change, dict):
        write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | change)
    elif change is None:
        path.unlink()
    else:
        path.write_bytes(change)
    with pytest.raises(InputError, match=message):
        load(str(tmp_path))


def test_the_default_text_model():
    vector = load(DEFAULT_MODELS["text"])(strings(["Où est ma carte? 我的卡 😀 unaffable"]))[0]
    np.testing.assert_allclose(vector[:4], [-0.01432, 0.05118, 0.05852, 0.03272], atol=1e-4)


def test_the_default_image_model():
    down, across = np.mgrid[:224, :224]
    vector = load(DEFAULT_MODELS["images"])(np.dstack([down, across, down ^ across])[None].astype("f4"))[0]
    np.testing.assert_allclose(vector[:4], [0.01778, 0.04001, -0.04542, -0.08323], atol=1e-4)
