import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from atag.errors import AtagError
from atag.io import formats
from atag.io.tables import read_cells, read_header, read_numbered_rows, read_rows, write_rows

ROWS = [["007", 'Effusion, left; "small" – 5 µm.\nNo edema.'], ["8", "Café au lait."]]
EXPECTED = [{"id": row[0], "text": row[1]} for row in ROWS]
seeded = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def as_csv(rows=ROWS, header=("id", "text"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows([header, *rows])
    return stream.getvalue()


def as_zip(name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, content)
    return stream.getvalue()


def as_xlsx():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet()
    for row in (["Export"], [], ["ID", "Text"], [7, ROWS[0][1]], [], [8.0, ROWS[1][1]]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def as_parquet():
    pl.DataFrame(EXPECTED).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


SAVED = {
    "plain.csv": as_csv().encode(),
    "bom.csv": as_csv().encode("utf-8-sig"),
    "windows.csv": as_csv(delimiter=";").encode("cp1252"),
    "unicode.tsv": as_csv(delimiter="\t").encode("utf-16"),
    "quoted.CSV": as_csv(delimiter=";", quoting=csv.QUOTE_ALL).encode(),
    "mac.csv": as_csv(lineterminator="\r").encode(),
    "titled.csv": f"sep=;\nChest reports, May\n\n{as_csv(delimiter=';')}".encode(),
    "gaps.csv": as_csv([[], ROWS[0], ["", ""], ["  "], ROWS[1], []], (" ID ", "Text")).encode(),
    "padded.csv": as_csv().replace("id,", "id, ").replace("7,", "7, ").encode(),
    "packed.csv.gz": gzip.compress(as_csv().encode()),
    "packed.csv.zip": as_zip("packed.csv", as_csv()),
    "lines.jsonl": "\n\n".join(json.dumps({"ID": i, "text": t}) for i, t in ROWS).encode(),
    "array.json": json.dumps(EXPECTED).encode(),
    "book.xlsx": as_xlsx(),
    "columns.parquet": as_parquet(),
    "comma_in_name.csv": as_csv(header=("id", "text", "Name, first"), delimiter=";").encode(),
    "semicolon_in_name.csv": as_csv(header=("id", "text", "a; b|c")).encode(),
    "wrapped_name.csv": as_csv(header=("id", "te\nxt"), delimiter="|").encode(),
    "pasted.csv": (as_csv(ROWS[:1]) + as_csv(ROWS[1:])).encode(),
    "unpacked.csv.gz": as_csv().encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_rows(tmp_path / name, ["id", "text"], **options))

    return read


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert read(SAVED[name], name) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(read, encoding):
    rows = [[str(n), "Clear lungs."] for n in range(6000)] + [["last", "é– " * 50_000]]
    assert read(as_csv(rows).encode(encoding))[-1]["text"].split() == ["é–"] * 50_000


@seeded
@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(str.strip))
def test_any_text_survives_utf8(read, text):
    assert read(as_csv([["1", text]]), verbatim=["text"]) == [{"id": "1", "text": text}]


@pytest.mark.parametrize(
    "make", [pl.DataFrame, pd.DataFrame, lambda c: pd.DataFrame(c).set_index("ID")]
)
def test_a_frame_reads_as_its_file_would(make):
    frame = make({"ID": [7, None, 9], "Text": ["a", "b", None]})
    rows = [tuple(row.values()) for row in read_rows(frame, ["id", "text"])]
    assert rows == [("7", "a"), ("", "b"), ("9", "")]
    assert (read_header(frame, ["id"]), read_header(frame, ["other"])) == (["ID", "Text"], [])
    with pytest.raises(AtagError, match="The frame has no column 'report'"):
        list(read_rows(frame, ["report"]))


def test_an_unknown_column_can_be_refused(tmp_path):
    (tmp_path / "t.csv").write_text("id,attr,\n1,left,\n")
    with pytest.raises(AtagError, match=r"unknown column, 'attr'.*id, attribute"):
        list(read_numbered_rows(str(tmp_path / "t.csv"), ["id"], ["attribute"], only=True))


def test_absent_optional_columns_read_as_empty(read):
    assert read("id,text\n1,a\n", optional=["split"]) == [{"id": "1", "text": "a", "split": ""}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,report\n1,secret\n", "no column 'text'. Its columns are id, report"),
        ("Accession No;Report Text\n1;secret, a, b\n", "Its columns are Accession No, Report Text"),
        ("1,secret words\n2,more\n", "no column 'id' and no column 'text'"),
        ("id,text,Text\n1,secret,b\n", "two columns named 'text'"),
        ("id,text\n1,secret, and more\n", "row 2: the header has 2 cells and this row 3"),
        ("id,text\n1,No\nsecret\n", "row 3: the header has 2 cells and this row 1"),
        ('id,text\n1,"secret\n2,b\n', "row 2: a quotation mark"),
        ("", "is empty"),
        ("id,text\n1,No\xa0secret\n".encode() + "2,é\n".encode("cp1252"), "mixes them"),
    ],
)
def test_faults_are_named_and_no_text_is_quoted(read, content, cause):
    with pytest.raises(AtagError, match=cause) as error:
        read(content)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"<worksheet", b'<!DOCTYPE a [<!ENTITY e "b">]><worksheet'),
        (b'<row r="6"', b'<row r="2000000000"'),
    ],
)
def test_a_workbook_with_entities_or_endless_rows_is_refused(read, monkeypatch, old, new):
    monkeypatch.setattr(formats, "_SHEET_ROWS", 100)
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(as_xlsx())) as book, zipfile.ZipFile(stream, "w") as altered:
        for name in book.namelist():
            altered.writestr(name, book.read(name).replace(old, new))
    with pytest.raises(AtagError, match="not a readable Excel workbook"):
        read(stream.getvalue(), "book.xlsx")


@pytest.mark.parametrize("start", ["", "id,text\n1,"])
def test_an_endless_line_is_refused(read, monkeypatch, start):
    monkeypatch.setattr(formats, "LINE_LIMIT", 100)
    with pytest.raises(AtagError, match="limit of 100 characters"):
        read(start + "a" * 200)


@seeded
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 10_000), st.binary(max_size=4), st.booleans())
def test_damage_gives_rows_or_a_message(read, name, place, noise, cut):
    content = SAVED[name]
    place %= len(content)
    try:
        rows = read(content[:place] + noise + (b"" if cut else content[place + len(noise) :]), name)
    except AtagError as error:
        assert name in str(error)
    else:
        assert all(row.keys() == {"id", "text"} for row in rows)


def test_a_headerless_table_keeps_its_empty_rows(tmp_path):
    (tmp_path / "res.csv").write_text('"a, b"\n\nc; d\n')
    assert list(read_cells(tmp_path / "res.csv")) == [["a, b"], [], ["c; d"]]


def test_written_cells_are_never_formulas():
    write_rows(stream := io.StringIO(), ["id"], [["=1+1"], ["@x"], ["-1.0"], ["a\r=1"]])
    cells = [row[0] for row in csv.reader(io.StringIO(stream.getvalue(), newline=""))]
    assert cells == ["id", "'=1+1", "'@x", "-1.0", "a\n=1"]
