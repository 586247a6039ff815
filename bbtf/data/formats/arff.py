"""ARFF, the format of Weka and OpenML."""

import re
from dataclasses import replace

import arff
import pandas as pd

from bbtf.data.formats.files import File, read_text, reading
from bbtf.data.formats.frames import open_frame
from bbtf.data.table import Table

_DATE = re.compile(r"""^([ \t]*@attribute[ \t]+('.*?'|".*?"|\S+)[ \t]+)date\b.*""", re.IGNORECASE | re.MULTILINE)


def open_arff(file: File) -> Table:
    """Rows count from the line @data. The last attribute is the default label, as in Weka."""
    with reading(file, arff.ArffException):
        # The library has no dates. As strings, they are read like those of any other table.
        stored = arff.loads(_DATE.sub(r"\1string", read_text(file)).expandtabs(1))
    names, types = zip(*stored["attributes"], strict=True)
    table = open_frame(str(file), pd.DataFrame(stored["data"], columns=names))
    return replace(table, categorical={at for at, own in enumerate(types) if isinstance(own, list)}, label=names[-1])
