"""Tiny encoders with random weights, stored as `transformers` stores them, and what they should compute."""

import json
import string
import unicodedata

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

DEPTH, HEADS, HIDDEN, PATCH, GRID, POSITIONS = 2, 2, 24, 4, 3, 20
MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
PIECES = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "red", "blue", "green", "card", "cards", "un", "##able", "##ing", "cafe"],
    *["Red", "é", "中", "\u1112", "##\u1161", "##\u11ab", "ß", "😀", *string.punctuation],
    *(start + letter for start in ("", "##") for letter in "abcdefghijklmnopqrstuvwxy"),
]
BLOCKS = {
    "bert": ("attention.self", "intermediate.dense", "output.dense", "attention.output.LayerNorm", "output.LayerNorm"),
    "vit": ("attention.attention", "intermediate.dense", "output.dense", "layernorm_before", "layernorm_after"),
    "dinov2": ("attention.attention", "mlp.fc1", "mlp.fc2", "norm1", "norm2"),
}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_bert(folder, seed=0, width=16):
    tables = {"word": len(PIECES), "position": POSITIONS, "token_type": 2}
    stem = {f"embeddings.{name}_embeddings.weight": (rows, width) for name, rows in tables.items()}
    _write(folder, "bert", stem, "embeddings.LayerNorm", seed, width)
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n", "utf-8")
    return folder


def write_vit(folder, family="dinov2", width=16):
    stem = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 1 + GRID**2, width),
        "embeddings.patch_embeddings.projection.weight": (width, 3, PATCH, PATCH),
        "embeddings.patch_embeddings.projection.bias": (width,),
    }
    if family == "dinov2":
        stem |= {f"encoder.layer.{k}.layer_scale{n}.lambda1": (width,) for k in range(DEPTH) for n in (1, 2)}
    _write(folder, family, stem, "layernorm", 0, width)
    write_json(folder / "preprocessor_config.json", {"image_mean": MEAN, "image_std": DEVIATION})
    return folder


def _write(folder, family, stem, outer_norm, seed, width):
    attention, up, down, *norms = BLOCKS[family]
    block = {f"{attention}.{part}": (width, width) for part in ("query", "key", "value")}
    block |= {"attention.output.dense": (width, width), up: (HIDDEN, width), down: (width, HIDDEN)}
    block |= dict.fromkeys(norms, (width,))
    layers = {f"encoder.layer.{k}.{name}": shape for k in range(DEPTH) for name, shape in block.items()}
    layers[outer_norm] = (width,)
    shapes = stem | {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    rng = np.random.default_rng(seed)
    weights = {name: rng.normal(0, width**-0.5, shape).astype("f4") for name, shape in shapes.items()}
    for name, values in weights.items():
        values += values.ndim == 1 and not name.endswith("bias")
    config = {"hidden_size": width, "num_attention_heads": HEADS, "num_hidden_layers": DEPTH, "layer_norm_eps": 1e-5}
    write_json(folder / "config.json", config | {"model_type": family})
    save_file(weights, folder / "model.safetensors")


def tokens(text, lower=True, most=POSITIONS):
    """BERT's tokenizer, one character at a time."""
    text = "".join(" " if c in "\t\n\r" or unicodedata.category(c)[0] == "Z" else c for c in text)
    text = "".join(c for c in text if c != "\ufffd" and unicodedata.category(c) not in ("Cc", "Cf", "Co"))
    if lower:
        text = "".join(c.lower() for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")

    def alone(c):
        return c in string.punctuation or unicodedata.category(c)[0] == "P" or "\u4e00" <= c <= "\u9fff"

    words = "".join(f" {c} " if alone(c) else c for c in text).split()
    pieces = [piece for word in words for piece in (len(word) <= 100 and _spelled(word, "")) or ["[UNK]"]]
    return [PIECES.index(piece) for piece in ["[CLS]", *pieces[: most - 2], "[SEP]"]]


def _spelled(word, mark):
    end = next((end for end in range(len(word), 0, -1) if mark + word[:end] in PIECES), 0)
    if end in (0, len(word)):
        return end and [mark + word]
    rest = _spelled(word[end:], "##")
    return rest and [mark + word[:end], *rest]


def text_vector(folder, text, pool=lambda x: x.mean(0)):
    w, ids = load_file(folder / "model.safetensors"), tokens(text)
    x = w["embeddings.word_embeddings.weight"][ids] + w["embeddings.position_embeddings.weight"][: len(ids)]
    x = _norm(w, "embeddings.LayerNorm", x + w["embeddings.token_type_embeddings.weight"][0])
    for at in (f"encoder.layer.{k}." for k in range(DEPTH)):
        x = _norm(w, at + "attention.output.LayerNorm", x + _attention(w, at, "bert", x))
        x = _norm(w, at + "output.LayerNorm", x + _mlp(w, at, "bert", x))
    return pool(x) / np.linalg.norm(pool(x))


def image_vector(folder, image, family="dinov2"):
    """`image` is RGB from 0 to 255, at the size that the model was made for."""
    w, pixels = load_file(folder / "model.safetensors"), (image / 255 - MEAN) / DEVIATION
    kernel, bias = (w[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    patches = np.einsum("iyjxc,dcyx->ijd", pixels.reshape(GRID, PATCH, GRID, PATCH, 3), kernel) + bias
    x = np.vstack([w["embeddings.cls_token"][0], patches.reshape(GRID**2, -1)]) + w["embeddings.position_embeddings"][0]
    for at in (f"encoder.layer.{k}." for k in range(DEPTH)):
        first, second = (at + name for name in BLOCKS[family][3:])
        x = x + w.get(at + "layer_scale1.lambda1", 1) * _attention(w, at, family, _norm(w, first, x))
        x = x + w.get(at + "layer_scale2.lambda1", 1) * _mlp(w, at, family, _norm(w, second, x))
    vector = _norm(w, "layernorm", x)[0]
    return vector / np.linalg.norm(vector)


def _norm(w, name, x):
    x = x.astype(float) - x.mean(1, keepdims=True)
    return x / np.sqrt(x.var(1, keepdims=True) + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def _dense(w, name, x):
    return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]


def _attention(w, at, family, x):
    parts = [np.split(_dense(w, f"{at}{BLOCKS[family][0]}.{p}", x), HEADS, 1) for p in ("query", "key", "value")]
    heads = [softmax(q @ k.T / np.sqrt(q.shape[1]), axis=1) @ v for q, k, v in zip(*parts, strict=True)]
    return _dense(w, at + "attention.output.dense", np.hstack(heads))


def _mlp(w, at, family, x):
    hidden = _dense(w, at + BLOCKS[family][1], x)
    return _dense(w, at + BLOCKS[family][2], hidden * (1 + erf(hidden / np.sqrt(2))) / 2)
