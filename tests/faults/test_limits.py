"""Small files that unfold into huge ones are refused under a cap on memory and time."""

import gzip
import tarfile
import zipfile

import pytest

from tests.etl.corpora import write_file
from tests.etl.test_tables import as_zip
from tests.faults.processes import capped, run
from tests.store.test_radlex import RID, owl

GIGABYTE = gzip.compress(b" " * 2**20) * 1024  # gzip's members may follow one another
LAUGHS = '<!DOCTYPE r [<!ENTITY e0 "ha">{}]>'.format(
    "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
)


def tar_header(size, type=tarfile.REGTYPE):
    member = tarfile.TarInfo("a.txt")
    member.size, member.type = size, type
    return member.tobuf(tarfile.GNU_FORMAT)


def refusal(*arguments, status=1):
    return run("atag-kg", *arguments, fault=capped, status=status).errors


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv.gz", GIGABYTE, "expands past the limit"),
        ("t.zip", as_zip("t.csv.gz", GIGABYTE), "expands past the limit"),
        ("t.tar", tar_header(2**40) + bytes(2048), "expands past the limit"),
        ("t.tar", tar_header(2**40, tarfile.GNUTYPE_LONGNAME) + bytes(2048), "damaged"),
        ("t.tar", tar_header(0) + tar_header(-512) + bytes(2048), "damaged"),
        ("t.json", b"[" * 10**6, "not a JSON object"),
        ("t.csv", b"id,text\n1,No" + bytes(4096) + b"effusion.\n", "zero bytes"),
    ],
    ids=["gzip", "nested", "huge member", "huge name", "loop", "deep", "hole"],
)
def test_reports(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal("label", tmp_path / name)


def test_each_huge_report_is_passed_over_without_being_unpacked(tmp_path):
    (folder := tmp_path / "reports").mkdir()
    for number in range(30):
        (folder / f"{number}.txt.gz").write_bytes(GIGABYTE)
    assert refusal("label", folder, status=3).count("over the limit") == 30


def test_a_zip_whose_expansion_cannot_be_bounded(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.txt", "No effusion.")
    assert "Unpack it first" in refusal("label", tmp_path / "t.zip")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GIGABYTE, "beyond 256 MiB"),
        (owl(f'<owl:Class rdf:about="{RID}RID2"><Note>&e12;</Note></owl:Class>', LAUGHS), "XML"),
    ],
    ids=["gzip", "entities"],
)
def test_radlex(tmp_path, content, cause):
    (tmp_path / "RadLex.owl").write_bytes(content)
    report = write_file(tmp_path / "1.txt", "No effusion.")
    assert cause in refusal("label", report, "--radlex", tmp_path / "RadLex.owl")


@pytest.mark.parametrize("option", ["--radgraph", "--split"])
def test_deep_json(tmp_path, option):
    deep = write_file(tmp_path / "deep.json", '{"a": {"b": ' + "[" * 10**6)
    report = write_file(tmp_path / "1.txt", "No effusion.")
    assert "deep.json is not" in refusal(
        "build", "--dataset", "h", "--source", report, option, deep
    )
