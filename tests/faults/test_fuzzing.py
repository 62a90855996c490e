"""Whatever a parser is given, it answers or raises AtagError, and quotes no report."""

import gzip
import io
import json
import lzma
import tarfile
from contextlib import suppress
from functools import cache
from xml.etree import ElementTree

import pytest
import rdflib
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from atag.errors import AtagError
from atag.etl.graph_sources import read_graph_path
from atag.etl.readers.layouts import read_source
from atag.etl.readers.reports import read_reports
from atag.etl.readers.source import Source
from atag.extract.annotations import annotated_findings
from atag.extract.extractor import Extractor
from atag.extract.grammar.symbols import cue_meanings
from atag.extract.radgraph import RadGraph
from atag.io.markup import SpanMap, plain_text
from atag.kg.criteria import CriterionReader
from atag.kg.diff import changes
from atag.kg.export.graphml import write_graphml
from atag.kg.export.json_file import write_json
from atag.kg.export.turtle import write_turtle
from atag.kg.graph import Abnormality, Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.radlex import read_radlex
from atag.kg.stats import GraphStats
from atag.kg.store.read_only import check_read_only
from tests.etl.corpora import open_i_reports, write_csv
from tests.etl.test_tables import as_csv, as_parquet, as_xlsx, as_zip
from tests.extract.test_radgraph import REPORT, entry
from tests.faults.damage import damaged, damaged_inside, reshaped
from tests.faults.processes import seeds
from tests.readers.test_exports import WRAPPED, message
from tests.store.samples import GRAPH
from tests.store.test_radlex import SHAPES, owl

SECRET = "Effusion after a quokka bite."
ROWS = [[str(number), f"{SECRET} Café {number}, at rest."] for number in range(4)]
TABLE = as_csv(ROWS).encode()
LINES = "\n".join(json.dumps({"id": id, "text": text}) for id, text in ROWS).encode()
OWL = owl("".join(SHAPES.values()))
ANNOTATION = {
    split: [{"id": f"CXR{n}_IM-1", "report": SECRET, "image_path": [f"CXR{n}_IM-1/0.png"]}]
    for n, split in enumerate(["train", "val", "test"])
}

fuzzed = settings(
    derandomize=True,
    deadline=None,
    max_examples=len(seeds(40)),
    suppress_health_check=list(HealthCheck),
)


def as_tar(files):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()[: archive.offset]


TAR = as_tar({f"{'long-' * 30 * int(id)}{id}.txt": text for id, text in ROWS})


def reports(path):
    return list(read_reports(path, Source(path="", layout="table")))


def iu(path):
    return list(read_source(Source(path=str(path), layout="iu")))


def radgraph(path):
    return RadGraph(path).findings("r", REPORT)


def graph(path):
    found = read_graph_path(path)
    GraphStats.of(found, None).cells()
    [*map(str, changes(GRAPH, found))]
    ElementTree.fromstring(write_graphml(found))
    rdflib.Graph().parse(data=write_turtle(found, {}), format="turtle")


def as_json(value):
    return json.dumps(value).encode()


FILES = [
    ("t.csv", TABLE, damaged, reports),
    ("utf-16.csv", TABLE.decode().encode("utf-16"), damaged, reports),
    ("t.jsonl", LINES, damaged, reports),
    ("t.json", as_json([{"id": id, "text": text} for id, text in ROWS]), reshaped, reports),
    ("t.xlsx", as_xlsx(), damaged_inside, reports),
    ("t.parquet", as_parquet(), damaged, reports),
    ("t.hl7", (message(1, [SECRET]) + message(2)).encode(), damaged, reports),
    ("t.rtf", WRAPPED["rtf"].encode(), damaged, reports),
    ("t.html", WRAPPED["p"].encode(), damaged, reports),
    ("t.txt.xz", lzma.compress(SECRET.encode()), damaged, reports),
    ("t.zip", as_zip("t.csv.gz", gzip.compress(TABLE, mtime=0)), damaged, reports),
    ("t.tar", TAR, damaged, reports),
    ("iu.tar", as_tar(open_i_reports()), damaged, iu),
    ("annotation.json", as_json(ANNOTATION), reshaped, iu),
    ("radgraph.json", as_json({"r": entry()}), reshaped, radgraph),
    ("RadLex.owl", OWL, damaged, read_radlex),
    ("RadLex.zip", as_zip("RadLex.owl", OWL), damaged, read_radlex),
    ("graph.json", write_json(GRAPH), reshaped, graph),
]


@pytest.mark.parametrize(("name", "content", "damage", "read"), FILES, ids=[f[0] for f in FILES])
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, name, content, damage, read):
    (path := tmp_path / name).write_bytes(content)
    read(path)
    for seed in seeds(40):
        path.write_bytes(damage(content, seed))
        try:
            read(path)
        except AtagError as error:
            assert name in str(error) and "quokka" not in str(error), f"seed {seed}"


def test_graphml_is_well_formed_whatever_the_names():
    ElementTree.fromstring(write_graphml(Graph("g", (Abnormality("a\0\x1b", "RID1", 1),))))


def test_a_tar_archive_that_is_cut_never_gives_fewer_reports(tmp_path):
    for end in range(0, len(TAR) - 512, 128):
        (tmp_path / "t.tar").write_bytes(TAR[:end])
        with pytest.raises(AtagError, match="cut short"):
            reports(tmp_path / "t.tar")


def phrases(*words):
    pieces = st.one_of(*map(st.sampled_from, words), st.text(max_size=3))
    return st.lists(pieces, max_size=6).map(" ".join)


TERMS = sorted(Lexicon.builtin().terms)
COMMON = ["effusion", "nodule", "left", "small", "or", ",", "/", "no", "normal", "RID5", "RID9"]


@cache
def criterion_reader():
    return CriterionReader(Lexicon.builtin(), {})


@fuzzed
@given(phrases(COMMON, COMMON, TERMS))
def test_any_criterion(text):
    with suppress(AtagError):
        assert criterion_reader().read(text).abnormalities


@fuzzed
@given(st.lists(phrases(COMMON, ["Lung/", "Aorta/tortuous", "Pleural Effusion/"]), max_size=3))
def test_any_mesh_codes(codes):
    for finding in annotated_findings(codes, Lexicon.builtin()):
        assert "\n".join(codes)[finding.start : finding.end] in codes


@fuzzed
@given(
    phrases([*"\\{}<>&;~", "{\\rtf1", "\\u", "\\'", "\\X9", "</p>", "<![", "&#", "<!--", "9", "a"])
)
def test_any_markup(text):
    for original in (text, text.replace(" ", "")):
        with suppress(AtagError):
            plain = plain_text(original)
            start, end = SpanMap(plain, original)(0, len(plain))
            assert start >= 0 and end <= len(original) and plain.encode().decode() == plain


@fuzzed
@given(phrases(["'", '"', "`", "//", "/*", "*/", "\\", "\n", "(", "n."]))
def test_a_clause_that_reads_files_is_seen_before_any_text(text):
    with pytest.raises(AtagError):
        check_read_only(f"WITH 1 AS n LOAD FROM {text}")


@fuzzed
@given(
    st.lists(
        st.tuples(
            phrases(COMMON, sorted(cue_meanings())).filter(str.strip),
            st.one_of(st.just(""), phrases(COMMON), st.sampled_from(COMMON)),
            st.sampled_from(["abnormality", "attribute", "ignore"]),
        ),
        max_size=2,
    )
)
@example([("0\x1b", "", "abnormality")])
def test_any_lexicon(tmp_path, rows):
    table = write_csv(tmp_path / "terms.csv", "term,concept,kind", rows)
    with suppress(AtagError):
        lexicon = Lexicon.from_json(Lexicon.builtin().with_file(table).to_json())
        text = " ".join(f"Small {term} effusion. No {term}." for term, _, _ in rows)
        findings = Extractor(lexicon).read(text).findings
        assert all(finding.abnormality.isprintable() for finding in findings)
