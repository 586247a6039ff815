"""From fitted chains to one Keras model."""

from bbtf.graph.assemble import Members, assemble, follow
from bbtf.graph.fuse import fused

__all__ = ["Members", "assemble", "follow", "fused"]
