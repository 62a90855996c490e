import gzip
import io
import shutil
import tarfile
import zipfile

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.cohort import find_cohort
from atag.etl.labelling import ReportFile
from atag.etl.readers.study import REPORT_LIMIT
from atag.io import archives
from tests.etl.corpora import write_csv

REPORTS = [("001", " FINDINGS:\r\n Café."), ("002", ""), ("3", "Nodule.")]


def read_reports(path, id_column=None, text_column=None, omitted=None, **options):
    reports = ReportFile(path, id_column=id_column, text_column=text_column, **options)
    found = [(report.id, report.text) for report in reports.labelled(plain=True)]
    assert omitted or not reports.omitted
    for omission in reports.omitted:
        omitted(omission)
    return found


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "reports"
    (folder / "may").mkdir(parents=True)
    (folder / "001.txt").write_bytes(REPORTS[0][1].encode("cp1252"))
    (folder / "002.TXT").touch()
    (folder / "may" / "more.csv").write_text("id,text\n3,Nodule.\n")
    for litter in ("README.txt", "._001.txt", "001.jpg"):
        (folder / litter).write_text("not a report")
    return folder


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar", "xztar"])
def test_a_folder_reads_the_same_packed_or_not(folder, tmp_path, packing):
    if packing:
        folder = tmp_path / shutil.make_archive(tmp_path / "all", packing, tmp_path, "reports")
    assert sorted(read_reports(folder)) == REPORTS


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "report.txt").write_text(name)
    assert list(read_reports(tmp_path)) == [("a/report", "a"), ("b/report", "b")]


def test_columns_can_be_named_or_be_sections(tmp_path):
    (table := tmp_path / "t.csv").write_text("id,Acc No,findings,impression\n1,A,Clear.,Normal.\n")
    assert list(read_reports(table)) == [("1", "FINDINGS: Clear.\n\nIMPRESSION: Normal.")]
    assert list(read_reports(table, "acc_no", "impression")) == [("A", "Normal.")]


def test_a_named_text_column_needs_no_ids(tmp_path):
    (table := tmp_path / "t.csv").write_text("Reports,Edema\nClear.,\nEdema.,1.0\n")
    assert list(read_reports(table, text_column="Reports")) == [("1", "Clear."), ("2", "Edema.")]


def test_files_that_cannot_be_read_are_named(folder, capsys):
    (folder / "4.docx").touch()
    (folder / "5.txt").write_bytes(b"\x81\x8d\xff")
    omitted = []
    assert sorted(read_reports(folder, omitted=omitted.append)) == REPORTS
    assert [each.id for each in omitted] == ["5"]
    assert "4.docx" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1,a\n2,b\n1,c\n", "Duplicate id '1'.*row 2.*row 4"), ("1,a\n,b\n", "row 3 has no id")],
)
def test_ids_must_tell_reports_apart(tmp_path, rows, cause):
    (table := tmp_path / "t.csv").write_text(f"id,text\n{rows}")
    with pytest.raises(AtagError, match=cause):
        list(read_reports(table))


@pytest.mark.parametrize(
    ("later", "text"),
    [
        (["No  effusion."], "No effusion."),
        ([""], "No effusion."),
        (["Mass.", "Mass."], "No effusion.\n\nADDENDUM: Mass."),
        (["effusion."], "No effusion.\n\nADDENDUM: effusion."),
        (["Addendum: Mass.", "Addendum: Mass."], "No effusion.\n\nAddendum: Mass."),
        (["No effusion. Mass."], "No effusion. Mass."),
    ],
)
def test_rows_that_share_an_id_can_be_joined(tmp_path, later, text):
    rows = [("1", "No effusion."), ("2", "Clear."), *(("1", each) for each in later)]
    table = write_csv(tmp_path / "t.csv", "id,text", rows)
    assert list(read_reports(table, join_rows=True)) == [("1", text), ("2", "Clear.")]


def test_a_build_joins_addenda_but_never_two_patients(tmp_path):
    rows = [("1", "P", "Clear lungs.", "Normal."), ("1", "", "", "Pneumothorax.")]
    table = write_csv(tmp_path / "t.csv", "id,mrn,findings,impression", rows)
    build("h", table, join_rows=True)
    assert find_cohort("h", ["pneumothorax"]).studies["patient"].to_list() == ["P"]
    write_csv(table, "id,mrn,findings,impression", [*rows, ("1", "Q", "Mass.", "")])
    with pytest.raises(AtagError, match="differ in 'mrn'"):
        build("h")


def test_a_report_over_the_limit_is_named_and_the_rest_go_on(tmp_path):
    (table := tmp_path / "t.csv").write_text(f"id,text\nbig,{'a' * (REPORT_LIMIT + 1)}\n2,b\n")
    omitted = []
    assert list(read_reports(table, omitted=omitted.append)) == [("2", "b")]
    assert [each.id for each in omitted] == ["big"]


@pytest.mark.parametrize("name", ["../a.txt", "/a.txt", "b/../../a.txt", "C:\\a.txt"])
def test_a_member_that_points_outside_is_refused(tmp_path, name):
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(AtagError, match="points outside"):
        list(read_reports(tmp_path / "t.tar"))


def test_tarfile_still_has_the_internals_that_the_limits_rest_on(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"), io.BytesIO())
    hook, seen = archives._TarHeader._proc_member, []

    def spy(header, archive):
        member = hook(header, archive)
        seen.append((header.name, archive.offset))
        return member

    monkeypatch.setattr(archives._TarHeader, "_proc_member", spy)
    assert [file.name for file in archives.walk(tmp_path / "t.tar")] == ["a.txt"]
    assert seen == [("a.txt", tarfile.BLOCKSIZE)]  # the offset is that of the next header


def test_links_in_an_archive_are_not_followed(tmp_path):
    (tmp_path / "private").write_text("private")
    link = tarfile.TarInfo("a.txt")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(AtagError, match="holds no reports"):
        list(read_reports(tmp_path / "t.tar"))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.xlsx"])
def test_expansion_is_limited(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "EXPANDED_BYTES", 1 << 20)
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(bytes(3 << 20)))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.txt", bytes(3 << 20))
    with pytest.raises(AtagError, match="expands past the limit"):
        list(read_reports(tmp_path / name))


@pytest.mark.parametrize("packing", ["zip", "gztar", "xztar"])
@pytest.mark.parametrize("cut", [True, False])
def test_a_damaged_archive_is_refused(folder, tmp_path, packing, cut):
    archive = tmp_path / shutil.make_archive(tmp_path / "all", packing, folder)
    content = archive.read_bytes()
    archive.write_bytes(content[:-40] if cut else content[:40] + bytes(200) + content[240:])
    with pytest.raises(AtagError, match="damaged"):
        list(read_reports(archive))
