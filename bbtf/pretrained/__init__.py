"""Pretrained text and image encoders as Keras layers, with their tokenizing and decoding inside the graph."""

from bbtf.pretrained.encoders import Encoder, ImageEncoder, TextEncoder
from bbtf.pretrained.hub import Snapshot, Unavailable, fetch
from bbtf.pretrained.loading import load

__all__ = ["Encoder", "ImageEncoder", "Snapshot", "TextEncoder", "Unavailable", "fetch", "load"]
