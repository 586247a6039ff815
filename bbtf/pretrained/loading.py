"""Builds an encoder from a model's files."""

import math
import re
from typing import NamedTuple

import numpy as np

from bbtf.errors import InputError
from bbtf.pretrained.encoders import Encoder, ImageEncoder, Pooling, TextEncoder
from bbtf.pretrained.files import ModelFiles
from bbtf.pretrained.hub import Snapshot, fetch
from bbtf.pretrained.tokenizer import LONGEST_WORD, WordPiece
from bbtf.pretrained.transformer import Transformer

IMAGE_SIZE = 224
MOST_TOKENS = 256


class Names(NamedTuple):
    """What a family of models calls the transformer's weights."""

    outer_norm: str
    block: str
    query: str
    key: str
    value: str
    mix: str
    up: str
    down: str
    attention_norm: str
    mlp_norm: str


_BERT = Names(
    outer_norm="embeddings.LayerNorm",
    block="encoder.layer",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    mix="attention.output.dense",
    up="intermediate.dense",
    down="output.dense",
    attention_norm="attention.output.LayerNorm",
    mlp_norm="output.LayerNorm",
)
_VIT = _BERT._replace(
    outer_norm="layernorm",
    query="attention.attention.query",
    key="attention.attention.key",
    value="attention.attention.value",
    attention_norm="layernorm_before",
    mlp_norm="layernorm_after",
)
_DINOV2 = _VIT._replace(up="mlp.fc1", down="mlp.fc2", attention_norm="norm1", mlp_norm="norm2")
FAMILIES = {"bert": _BERT, "vit": _VIT, "dinov2": _DINOV2}
_POOLINGS: dict[str, Pooling] = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_cls_token": "first",
    "pooling_mode_max_tokens": "max",
    "mean": "mean",
    "cls": "first",
    "max": "max",
}


def load(
    model: str | Snapshot, *, tokens: int = MOST_TOKENS, prefix: str | None = None, size: int = IMAGE_SIZE
) -> Encoder:
    """A frozen encoder, as a layer.

    Args:
        model: A folder or a name at huggingface.co, which may end in @REVISION; or what `fetch` returned.
        tokens: Of each text at most. A model's own limit holds if it is lower.
        prefix: Goes before each text. By default, the model's own prompt, or "query: " for E5.
        size: The side that images are resized to, rounded down to whole patches.
    """
    files = ModelFiles(fetch(model) if isinstance(model, str) else model)
    try:
        files.require({"model_type": None} | files.config, "model_type", *FAMILIES)
        if files.config["model_type"] == "bert":
            return _text_encoder(files, tokens, prefix)
        return _image_encoder(files, size)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        files.refuse(f"its files are incomplete or don't match each other ({error!r})")


def _transformer(files: ModelFiles) -> Transformer:
    config, family = files.config, files.config["model_type"]
    for key, usual in [("hidden_act", "gelu"), ("qkv_bias", True), ("use_swiglu_ffn", False), ("is_decoder", False)]:
        files.require(config, key, usual)
    names, width, heads = FAMILIES[family], config["hidden_size"], config["num_attention_heads"]
    if width % heads:
        files.refuse(f"a width of {width} can't be split among {heads} heads")

    def stacked(name: str) -> np.ndarray:
        return np.stack([files.tensor(f"{names.block}.{k}.{name}").T for k in range(config["num_hidden_layers"])])

    weights: dict[str, np.ndarray] = {}
    for ours, theirs in [("", "weight"), ("_bias", "bias")]:
        block = {part: stacked(f"{getattr(names, part)}.{theirs}") for part in Names._fields[2:]}
        # Constant scales are multiplied into the weights here, which saves passes over the activations.
        query = block.pop("query") / np.float32(math.sqrt(width // heads))
        block["qkv"] = np.concatenate([query, block.pop("key"), block.pop("value")], axis=-1)
        for part, scale in [("mix", "layer_scale1"), ("down", "layer_scale2")] if family == "dinov2" else []:
            block[part] *= stacked(f"{scale}.lambda1")[:, None] if theirs == "weight" else stacked(f"{scale}.lambda1")
        block["outer_norm"] = files.tensor(f"{names.outer_norm}.{theirs}")
        weights |= {part + ours: values for part, values in block.items()}
    depth, hidden = weights["up_bias"].shape
    transformer = Transformer(width, depth, heads, hidden, config["layer_norm_eps"], norm_first=family != "bert")
    for name, values in weights.items():
        getattr(transformer, name).assign(values)
    return transformer


def _text_encoder(files: ModelFiles, tokens: int, prefix: str | None) -> TextEncoder:
    files.require(files.config, "position_embedding_type", "absolute")
    words, positions, types = (
        files.tensor(f"embeddings.{kind}_embeddings.weight") for kind in ("word", "position", "token_type")
    )
    most = min(tokens, len(positions), files.json("sentence_bert_config.json").get("max_seq_length") or tokens)
    tokenizer, prefix = _tokenizer(files, most, len(words)), _prefix(files) if prefix is None else prefix
    encoder = TextEncoder(tokenizer, _transformer(files), len(words), _pooling(files), prefix)
    encoder.embeddings.assign(words)
    encoder.positions.assign(positions[:most] + types[0])
    return encoder


def _tokenizer(files: ModelFiles, most: int, words: int) -> WordPiece:
    settings, whole = files.json("tokenizer_config.json"), files.json("tokenizer.json")
    if whole:
        files.require({"tokenizer": whole["model"].get("type", "WordPiece")}, "tokenizer", "WordPiece")
        files.require({"normalizer": whole["normalizer"]["type"]}, "normalizer", "BertNormalizer")
        files.require(whole["model"], "continuing_subword_prefix", "##")
        files.require(whole["model"], "max_input_chars_per_word", LONGEST_WORD)
        if not all(token["special"] for token in whole["added_tokens"]):
            files.refuse("its tokenizer has added words")
        vocabulary = whole["model"]["vocab"]
        settings = {"do_lower_case": whole["normalizer"]["lowercase"]} | settings
    elif (files.folder / "vocab.txt").is_file():
        files.require(settings, "tokenizer_class", "BertTokenizer", "BertTokenizerFast")
        lines = (files.folder / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
        vocabulary = {piece: index for index, piece in enumerate(lines)}
    else:
        files.refuse("it has neither tokenizer.json nor vocab.txt")
    if max(vocabulary.values()) >= words:
        files.refuse(f"its vocabulary is larger than its {words:,} embeddings")
    lower = settings.get("do_lower_case", True)
    return WordPiece.of(
        vocabulary,
        tuple(vocabulary[token] for token in ("[CLS]", "[SEP]", "[UNK]")),
        most=most,
        lower=lower or files.json("sentence_bert_config.json").get("do_lower_case", False),
        strip_accents=lower if settings.get("strip_accents") is None else settings["strip_accents"],
        split_chinese=settings.get("tokenize_chinese_chars", True),
    )


def _pooling(files: ModelFiles) -> Pooling:
    for module in files.json("modules.json"):
        files.require({"module": module["type"].split(".")[-1]}, "module", "Transformer", "Pooling", "Normalize")
    settings = files.json("1_Pooling/config.json")
    files.require(settings, "include_prompt", True)
    modes = [key for key, value in settings.items() if key.startswith("pooling_mode_") and value]
    mode = " and ".join(modes) or settings.get("pooling_mode", "mean")
    if mode not in _POOLINGS:
        files.refuse(f"it pools by {mode}, and bbtf runs only one of the mean, the maximum and the class token")
    return _POOLINGS[mode]


def _prefix(files: ModelFiles) -> str:
    """E5 was trained with a prefix, which only its model card mentions."""
    settings = files.json("config_sentence_transformers.json")
    if settings.get("default_prompt_name"):
        return settings["prompts"][settings["default_prompt_name"]]
    return "query: " if re.search(r"\be5-(small|base|large)[^/]*/?$", files.name) else ""


def _image_encoder(files: ModelFiles, size: int) -> ImageEncoder:
    files.require(files.config, "num_channels", 3)
    if not (settings := files.json("preprocessor_config.json")):
        files.refuse("it has no preprocessor_config.json")
    files.require(settings, "do_normalize", True)
    files.require(settings, "do_rescale", True)
    kernel, bias = (files.tensor(f"embeddings.patch_embeddings.projection.{part}") for part in ("weight", "bias"))
    patch, positions = kernel.shape[-1], files.tensor("embeddings.position_embeddings")[0]
    side, scale = max(1, size // patch), settings.get("rescale_factor", 1 / 255)
    encoder = ImageEncoder(_transformer(files), side * patch, patch)
    encoder.mean.assign(np.divide(settings["image_mean"], scale))
    encoder.deviation.assign(np.divide(settings["image_std"], scale))
    encoder.kernel.assign(kernel.transpose(2, 3, 1, 0).reshape(-1, encoder.width))
    first = positions[:1] + files.tensor("embeddings.cls_token")[0]
    encoder.positions.assign(np.vstack([first, _interpolated(positions[1:], side) + bias]))
    return encoder


def _interpolated(positions: np.ndarray, side: int) -> np.ndarray:
    """A square grid of position embeddings with another side, by PyTorch's bicubic kernel. TensorFlow's differs."""
    old, slope = math.isqrt(len(positions)), -0.75
    centers = (np.arange(side)[:, None] + 0.5) * old / side - 0.5
    taps = np.floor(centers).astype(int) + np.arange(-1, 3)
    gap = np.abs(centers - taps)
    weights = np.where(gap <= 1, (slope + 2) * gap**3 - (slope + 3) * gap**2 + 1, slope * (gap - 1) * (gap - 2) ** 2)
    matrix = np.einsum("it,itj->ij", weights, np.eye(old)[taps.clip(0, old - 1)])
    return np.kron(matrix, matrix) @ positions
