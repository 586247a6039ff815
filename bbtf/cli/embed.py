"""Write the features that a run's classifier sees, as a .npy file."""

import argparse
from pathlib import Path

from bbtf.cli import options
from bbtf.cli.opening import open_run
from bbtf.cli.output import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--out", required=True, type=Path, metavar="NPY")
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    model = open_run(args.run, args.file)
    from numpy.lib.format import write_array_header_1_0

    from bbtf.data import read_rows

    count = 0
    with replacing(args.out, args.file, "wb") as file:
        for rows in read_rows(options.file(args.file, args), model.schema):
            embedding = model.embed(rows)
            count += len(embedding)
            file.seek(0)  # NumPy pads the header so that the first axis can grow in place
            write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (count, *embedding.shape[1:])}
            )
            file.seek(0, 2)
            file.write(embedding.astype("<f4").tobytes())
