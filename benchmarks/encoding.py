"""Compares the pretrained encoders with `transformers`: their tokens, their vectors and their speed.

    python benchmarks/encoding.py TEXTS.csv --torch OTHER_VENV/bin/python [--models NAME...] [--threads N]

TEXTS.csv needs a column `text`. The other environment needs torch, transformers and pandas, and not bbtf. Each side
runs in a process of its own, one after the other. PyTorch gets batches that are sorted by length, as
sentence-transformers makes them. Processor time is the steadier figure on a busy machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"]
HARD_TEXTS = [
    "",
    " \t\n",
    "Crème brûlée à Köln, ÅNGSTRÖM, İstanbul, Straße, nai\u0308ve",
    "ΟΔΥΣΣΕΎΣ Привет, мир! שָׁלוֹם مَرْحَبًا हिन्दी ภาษาไทย Tiếng Việt",
    "我想换一张卡。カードがほしい、ﾃｽﾄ 한국어 카드 \uf900\U00020000",
    "great 👍🏽 ❤️ 👨‍👩‍👧 a😀b ™ ½ ﬁ €5",
    "nul\0byte \x07bell \x85next soft\xadhyphen zero\u200bwidth \ufeff\ufffd\ue000 a\xa0b\u2028c\u3000d\x0be\x1ff",
    "don't $3.50 a_b ^`|~ <x> «so» — ##ing xylophonically",
    "a" * 100 + " " + "a" * 101,
    "an overlong text, with unaffable words " * 500,
]


def inputs(args):
    texts = pd.read_csv(args.texts).text
    texts = texts.sample(min(args.rows, len(texts)), random_state=0).tolist()
    coarse = np.random.default_rng(0).integers(256, size=(args.images, 28, 28, 3), dtype=np.uint8)
    return texts, coarse.repeat(8, 1).repeat(8, 2)


def ours(name, args):
    """Returns the function from texts or images to vectors, and the one from texts to tokens if there is one."""
    import tensorflow as tf

    from bbtf.pretrained import TextEncoder, load

    tf.config.threading.set_intra_op_parallelism_threads(args.threads)
    tf.config.threading.set_inter_op_parallelism_threads(args.threads)
    encoder = load(name, tokens=128)

    def tokenize(texts):
        return encoder.tokenizer(encoder.prefix + tf.constant(texts)).to_list()

    return lambda x: encoder(tf.constant(x)).numpy(), tokenize if isinstance(encoder, TextEncoder) else None


def theirs(name, args):
    import torch
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import cached_file

    torch.set_num_threads(args.threads)
    torch.set_grad_enabled(False)
    model, prefix = AutoModel.from_pretrained(name), "query: " if "e5-" in name else ""

    def unit(parts):
        return torch.nn.functional.normalize(torch.cat(parts)).numpy()

    if model.config.model_type != "bert":
        settings = json.loads(Path(cached_file(name, "preprocessor_config.json")).read_text())
        mean, deviation = torch.tensor(settings["image_mean"]), torch.tensor(settings["image_std"])

        def encode_images(images):
            pixels = ((torch.tensor(images) / 255 - mean) / deviation).permute(0, 3, 1, 2)
            return unit([model(batch).last_hidden_state[:, 0] for batch in pixels.split(4)])

        return encode_images, None
    tokenizer = AutoTokenizer.from_pretrained(name)

    def tokens(texts, **options):
        return tokenizer([prefix + text for text in texts], truncation=True, max_length=128, **options)

    def encode(texts):
        order, parts = np.argsort([len(text) for text in texts]), []
        for start in range(0, len(texts), 32):
            batch = tokens([texts[row] for row in order[start : start + 32]], padding=True, return_tensors="pt")
            parts.append((model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1))
        return unit(parts)[np.argsort(order)]

    return encode, lambda texts: tokens(texts).input_ids


def measure(args):
    (texts, images), results = inputs(args), {}
    for name in args.models:
        encode, tokenize = {"ours": ours, "theirs": theirs}[args.side](name, args)
        rows = texts if tokenize else images
        first = encode(HARD_TEXTS if tokenize else images[:4])
        wall, processor = time.perf_counter(), time.process_time()
        vectors = encode(rows)
        results[name] = {
            "rows_a_second": len(rows) / (time.perf_counter() - wall),
            "rows_a_processor_second": len(rows) / (time.process_time() - processor),
            "vectors": np.vstack([first, vectors]).tolist(),
            "tokens": tokenize(HARD_TEXTS + texts) if tokenize else [],
        }
    args.out.write_text(json.dumps(results))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--torch", required=True, help="a Python that has torch and transformers")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rows", type=int, default=2000, help="texts to time")
    parser.add_argument("--images", type=int, default=48, help="images to time")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--out", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        return measure(args)
    sides = []
    for side, python in [("ours", sys.executable), ("theirs", args.torch)]:
        with tempfile.NamedTemporaryFile() as out:
            subprocess.run([python, __file__, *sys.argv[1:], "--side", side, "--out", out.name], check=True)
            sides.append(json.load(out))
    agree = True
    for name in args.models:
        own, peer = (side[name] for side in sides)
        gap = np.abs(np.subtract(own["vectors"], peer["vectors"])).max()
        differing = [row for row, tokens in enumerate(own["tokens"]) if tokens != peer["tokens"][row]]
        agree &= gap < 1e-3 and not differing
        print(f"{name}: vectors within {gap:.1e}; texts whose tokens differ: {differing}")
        for key in ("rows_a_second", "rows_a_processor_second"):
            print(f"  {key.replace('_', ' ')}: {own[key]:.1f}, PyTorch {peer[key]:.1f} ({own[key] / peer[key]:.2f}×)")
    sys.exit(not agree)


if __name__ == "__main__":
    main()
