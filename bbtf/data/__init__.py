"""Files and frames to rows and labels. Nothing here imports TensorFlow.

A source is opened as a `Matrix` or a `Table` (formats/). Training infers a `Schema` from the tables (kinds.py).
Training and prediction then turn cells into `Rows` by that schema with the same code (convert.py).
Numbers that don't fit in memory are mapped from a temporary file (spool.py).
"""

from bbtf.data.digest import digest
from bbtf.data.formats.files import File
from bbtf.data.labeling import write_for_labeling
from bbtf.data.labels import UNLABELED, class_indices, class_values, label_texts
from bbtf.data.options import ReadOptions
from bbtf.data.prediction import read_rows, read_with_labels
from bbtf.data.rows import Rows, TrainingData
from bbtf.data.schema import Schema, StringColumn
from bbtf.data.sources import Source
from bbtf.data.training import from_arrays, read_training
from bbtf.data.writing import write_predictions

__all__ = [
    "UNLABELED",
    "File",
    "ReadOptions",
    "Rows",
    "Schema",
    "Source",
    "StringColumn",
    "TrainingData",
    "class_indices",
    "class_values",
    "digest",
    "from_arrays",
    "label_texts",
    "read_rows",
    "read_training",
    "read_with_labels",
    "write_for_labeling",
    "write_predictions",
]
