"""A file as people save it gives the same result as the clean one."""

import csv
import gzip
import io
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbtf.data import ReadOptions, Schema, digest, read_rows, read_training


def as_csv(frame, **options):
    return frame.to_csv(**{"index": False, **options})


def with_dates(frame, layout):
    return as_csv(frame.assign(made=frame["made"].dt.strftime(layout)))


SAVED = {
    "clean": as_csv,
    "semicolons and decimal commas": lambda frame: as_csv(frame, sep=";", decimal=","),
    "tabs": lambda frame: as_csv(frame, sep="\t"),
    "pipes": lambda frame: as_csv(frame, sep="|"),
    "byte-order mark": lambda frame: "\ufeff" + as_csv(frame),
    "CRLF": lambda frame: as_csv(frame, lineterminator="\r\n"),
    "no final line end": lambda frame: as_csv(frame).rstrip(),
    "all quoted": lambda frame: as_csv(frame, quoting=csv.QUOTE_ALL),
    "title": lambda frame: "Résumé, week 3\n\nExported,2024-05-01\n" + as_csv(frame),
    "padded title": lambda frame: "Report,,,,,,,\n,,,,,,,\n" + as_csv(frame),
    "sep line": lambda frame: "sep=;\n" + as_csv(frame, sep=";"),
    "empty rows": lambda frame: as_csv(frame[:5]) + "\n,,,,,,,\n  \n" + as_csv(frame[5:], header=False) + ",,,,,,,\n\n",
    "rule under the header": lambda frame: as_csv(frame[:0]) + ",-,-,,,,,-\n" + as_csv(frame, header=False),
    "saved index": lambda frame: as_csv(frame, index=True),
    "index saved twice": lambda frame: as_csv(pd.read_csv(io.StringIO(frame.to_csv())), index=True),
    "row names as R writes them": lambda frame: as_csv(frame, index=True, index_label=False),
    "separator ends each row": lambda frame: as_csv(frame.assign(**{"": None})),
    "yes and no": lambda frame: as_csv(frame.assign(ok=frame["ok"].map({True: "Yes", False: "NO"}))),
    "thousands": lambda frame: as_csv(frame, float_format=lambda value: f"{value:,.2f}"),
    "day first": lambda frame: with_dates(frame, "%d/%m/%Y"),
    "month first": lambda frame: with_dates(frame, "%m/%d/%y"),
    "dots": lambda frame: with_dates(frame, "%d.%m.%Y 00:00"),
    "month names": lambda frame: with_dates(frame, "%d %b %Y"),
    "time zone": lambda frame: with_dates(frame, "%Y-%m-%dT02:00:00+02:00"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_saved_csv_equals_the_frame(frame, write, save):
    path, expected = write(save(frame)), read_training([frame])
    assert digest(read_training([path])) == digest(expected)
    [rows], [clean] = read_rows(path, read_training([path]).schema), read_rows(frame, expected.schema)
    np.testing.assert_equal(rows.inputs(), clean.inputs())
    assert rows.ids.tolist() == frame["id"].tolist()


def test_the_frame_itself_is_read_right(frame):
    data = read_training([frame])
    assert data.schema.numbers == ("width", "count", "ok")
    assert [(column.name, column.kind) for column in data.schema.strings] == [
        ("made", "date"),
        ("colour", "category"),
        ("note", "text"),
    ]
    labeled = frame.dropna(subset="label")
    np.testing.assert_array_equal(data.labeled.features, labeled[["width", "count", "ok"]].to_numpy(np.float32))
    assert list(data.labeled.strings["made"][:2]) == ["2024-01-03", "2024-01-08"]
    assert list(data.labeled.strings["colour"][:3]) == ["red", "blé", ""]
    assert list(data.labeled.strings["note"]) == labeled["note"].tolist()
    assert data.pool.ids.tolist() == frame["id"][2::3].tolist()
    assert Schema.from_json(data.schema.to_json()) == data.schema


@pytest.mark.parametrize("name", ["a.csv.gz", "a.CSV.BZ2", "a.csv.xz", "a.zip", "a.tar.gz", "a.parquet", "a.xlsx"])
def test_other_formats_equal_the_frame(frame, tmp_path, name):
    path = tmp_path / name
    save = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}.get(path.suffix, frame.to_csv)
    save(path)
    assert digest(read_training([path])) == digest(read_training([frame]))


def test_zstd_and_a_zip_from_macos(frame, tmp_path):
    with pa.output_stream(tmp_path / "a.csv.zst") as file:
        file.write(as_csv(frame).encode())
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", as_csv(frame))
        archive.writestr("__MACOSX/._a.csv", "junk")
    digests = {digest(read_training([source])) for source in (frame, tmp_path / "a.csv.zst", tmp_path / "a.zip")}
    assert len(digests) == 1


def test_a_sheet_behind_a_cover_with_a_title_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me"
    sheet = book.create_sheet("Data")
    for row in [[], [None, "Line 4"], [], [None, "size", "label"], [None, 1.5, 1], [None, "2.5", "2"], [None, 4, 1.0]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    data = read_training([tmp_path / "a.xlsx"])
    assert (data.labeled.features.ravel().tolist(), data.classes) == ([1.5, 2.5, 4], ("1", "2"))


def test_a_label_merged_over_rows_belongs_to_each(tmp_path):
    book = openpyxl.Workbook()
    for row in [["size", "label"], [1.5, "a"], [2.5], [3.5, "b"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    assert read_training([tmp_path / "a.xlsx"]).y.tolist() == [0, 0, 1]


def test_block_boundaries_change_nothing(frame, write, small_blocks):
    for line_end in ("\n", "\r\n"):
        assert digest(read_training([write(as_csv(frame, lineterminator=line_end))])) == digest(read_training([frame]))


def test_empty_rows_are_counted_aloud(write, caplog):
    with caplog.at_level("INFO"):
        read_training([write("a,label\n1.5,x\n,\n\n2.5,z\n")])
    assert caplog.text.count("skipped 2 empty row(s)") == 1


def test_a_stray_quote_is_text(write, small_blocks):
    data = read_training([write("part,label\n" + '5" disk,a\ntape,b\n' * 20)])
    assert list(data.labeled.strings["part"]) == ['5" disk', "tape"] * 20


def test_the_challenges_files_work_together(write, tmp_path):
    train = write("label,f0,f1\n1.0,0.5,1e-3\n9.0,-2,3\n", "train.csv")
    pool = write("0.25,1\n2,\n", "extra.csv")
    with tarfile.open(tmp_path / "extra.tgz", "w:gz") as archive:
        archive.add(pool, "extra.csv")
    np.save(tmp_path / "extra.npy", [[7.0, 8.0]])
    data = read_training([train], [pool, tmp_path / "extra.tgz", tmp_path / "extra.npy", write("f1,f0\n5,6\n")])
    assert data.classes == ("1.0", "9.0")
    np.testing.assert_array_equal(data.pool.features, [[0.25, 1], [2, np.nan]] * 2 + [[7, 8], [6, 5]])


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2.5\n3.5,4.5\n",
        "1.5,2.5,\n3.5,4.5,\n",
        "1.5 2.5\n3.5 4.5\n",
        "1,5;2,5\n3,5;4,5\n",
        "1.5, 2.5\r3.5, 4.5\r",
        "Title\n1.5,2.5\n3.5,4.5\n",
        "Title,\n1.5,2.5\n3.5,4.5\n",
        "0,1\n1.5,2.5\n3.5,4.5\n",
        ",0,1\n0,1.5,2.5\n1,3.5,4.5\n",
    ],
)
def test_a_pool_with_no_names(write, text):
    data = read_training([write("label,a,b\nx,0,1\ny,1,0\n", "train.csv")], [write(text)])
    assert data.pool.features.tolist() == [[1.5, 2.5], [3.5, 4.5]]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ('"1,5",2.5\n"1,5",2.125\n', [1.5, 2.125]),
        ('"1,5","2,125"\n', [1.5, 2.125]),
        ('"1,500",2.125\n', [1500, 2.125]),
        ("1,5;2.125\n", [1.5, 2125]),
        ("1,5;2.5\n1,125;2.125\n", [1.125, 2.125]),
        ("1;2\n" * 300 + "1,125;2.125\n", [1.125, 2.125]),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_decimal_marks(write, text, last):
    [rows] = read_rows(write(text), Schema((2,)))
    assert rows.features[-1].tolist() == last


def test_notes_above_a_narrow_table(write):
    data = read_training([write("Exported,2024-01-01,\nRows,2,\na,b,label\n1,2,x\n3,4,z\n")])
    assert data.labeled.features.tolist() == [[1, 2], [3, 4]]


def test_a_last_column_that_starts_empty_is_kept(write):
    text = "a,0.5,\nb,1.5,\n" * 150 + "a,2.5,7\n"
    data = read_training([write(text)], [], ReadOptions(label="first"))
    assert data.labeled.features[-1].tolist() == [2.5, 7]


def test_no_header_with_mixed_columns(write):
    path = write("5.1,red,setosa\n4.9,blue,virginica\n4.7,red,setosa\n")
    data = read_training([path], [], ReadOptions(label="last"))
    assert (data.schema.numbers, data.schema.shape, data.y.tolist()) == (None, (1,), [0, 1, 0])
    [rows] = read_rows(path, data.schema)
    assert list(rows.strings["column_2"]) == ["red", "blue", "red"]


def test_numbers_as_column_names(write):
    data = read_training([write("400,410,420,label\n0.1,0.2,0.3,a\n0.4,0.5,0.6,b\n")])
    [rows] = read_rows(write("420,400,410\n3,1,2\n", "new.csv"), data.schema)
    assert rows.features.tolist() == [[1, 2, 3]]


def test_a_lone_npy_pool_stays_mapped_and_images_keep_their_shape(tmp_path):
    images = np.arange(4 * 6 * 5 * 3, dtype=np.uint8).reshape(4, 6, 5, 3)
    np.savez(tmp_path / "labeled.npz", x=images, y=[0, 1, 0, 1])
    np.save(tmp_path / "pool.npy", images)
    data = read_training([tmp_path / "labeled.npz"], [tmp_path / "pool.npy"])
    assert isinstance(data.pool.features, np.memmap)
    assert (data.schema.shape, data.labeled.features.dtype) == ((6, 5, 3), np.uint8)
    np.testing.assert_array_equal(data.pool.features, images)


def test_several_labeled_files_in_different_forms(frame, write):
    second = write(gzip.compress(as_csv(frame[12:].iloc[:, ::-1].rename(columns=str.upper), sep=";").encode()), "b.gz")
    assert digest(read_training([write(as_csv(frame[:12])), second])) == digest(read_training([frame]))


def test_digest_sees_each_value(frame):
    changes = [("width", 2, 1.0), ("colour", 0, "green"), ("label", 0, "dog")]
    digests = {digest(read_training([frame]))}
    for column, row, value in changes:
        frame.loc[row, column] = value
        digests.add(digest(read_training([frame])))
    assert len(digests) == 4


numbers = st.floats(width=32, allow_infinity=False, allow_subnormal=False)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    values=st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    header=st.booleans(),
)
def test_any_numbers_survive_a_round_trip(tmp_path_factory, values, separator, line_end, header):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    written = pd.DataFrame(values, columns=["a", "b", "c"])
    written.to_csv(path, index=False, header=header, sep=separator, lineterminator=line_end, na_rep="NaN")
    rows = np.concatenate([rows.features for rows in read_rows(path, Schema((3,), ("a", "b", "c")))])
    np.testing.assert_array_equal(rows, np.array(values, np.float32))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(texts=st.lists(st.text('ab,;"\n\t |é1', max_size=12).map(str.strip), min_size=4, max_size=8))
def test_any_text_survives_a_round_trip(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "texts.csv"
    written = pd.DataFrame({"size": 0.5, "note": texts, "label": (["x", "z"] * 4)[: len(texts)]})
    written.to_csv(path, index=False)
    data = read_training([path], [], ReadOptions(kinds={"note": "text"}))
    assert list(data.labeled.strings["note"]) == texts
