import bz2
import gzip
import lzma
import zipfile

import pytest

from atag.errors import AtagError
from atag.kg.ontology import radlex
from atag.kg.ontology.concept import Concept, Relation
from atag.kg.ontology.radlex import read_radlex

RID = "http://www.radlex.org/RID/"


def owl(body, prologue=""):
    return f"""<?xml version="1.0"?>{prologue}
    <rdf:RDF xmlns="{RID}" xmlns:owl="http://www.w3.org/2002/07/owl#"
        xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
        xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">{body}</rdf:RDF>""".encode()


def restriction(node_id=""):
    return f"""<owl:Restriction {node_id}><owl:onProperty rdf:resource="{RID}Part_Of"/>
        <owl:someValuesFrom rdf:resource="{RID}RID3"/></owl:Restriction>"""


PARENT = f'<rdfs:subClassOf rdf:resource="{RID}RID1"/>'
WORDS = """<Synonym xml:lang="en">pulmo</Synonym><Synonym xml:lang="de">Lungenflügel</Synonym>
    <Definition>The organ
      of breathing.</Definition>"""
LABELS = '<rdfs:label xml:lang="de">Lunge</rdfs:label><rdfs:label xml:lang="en">lung</rdfs:label>'
SHAPES = {
    "labels in the class": f"""<owl:Class rdf:about="{RID}RID2">{PARENT}{LABELS}{WORDS}
        <rdfs:subClassOf>{restriction()}</rdfs:subClassOf></owl:Class>""",
    "labels apart": f"""<owl:Class rdf:about="{RID}RID2">{PARENT}
        <rdfs:subClassOf rdf:nodeID="r"/></owl:Class>{restriction('rdf:nodeID="r"')}
        <rdf:Description rdf:about="{RID}RID2">{LABELS}{WORDS}</rdf:Description>""",
    "preferred names": f"""<rdf:Description rdf:about="http://radlex.org/RID/RID2">{PARENT}{WORDS}
        <rdfs:label>RID2</rdfs:label><Preferred_name xml:lang="en">lung</Preferred_name>
        <Part_Of rdf:resource="{RID}RID3"/></rdf:Description>""",
}
SMALL = owl(SHAPES["labels in the class"])
LUNG = Concept("RID2", "lung", ("RID1",), ("pulmo",), "The organ of breathing.")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "RadLex.owl").write_bytes(content)
        return read_radlex(tmp_path / "RadLex.owl", **options)

    return read


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_concept(read, shape):
    ontology = read(owl(SHAPES[shape]))
    assert ontology.concepts == {"RID2": LUNG}
    assert ontology.relations == (Relation("RID2", "Part_Of", "RID3"),)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_told_from_the_content(read, module):
    assert read(module.compress(SMALL)) == read(SMALL)


def test_a_zip_gives_its_largest_owl_file(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "r.zip", "w") as archive:
        archive.writestr("__MACOSX/._RadLex.owl", "junk")
        archive.writestr("release/RadLex.owl", SMALL)
    assert read_radlex(tmp_path / "r.zip") == read(SMALL)


def test_descendants_of_the_obsolete_root_are_obsolete_even_in_a_cycle(read):
    links = [(2, 15849), (3, 2), (2, 3), (4, 1)]
    classes = "".join(
        f'<owl:Class rdf:about="{RID}RID{a}">'
        f'<rdfs:subClassOf rdf:resource="{RID}RID{b}"/></owl:Class>'
        for a, b in links
    )
    assert [c.id for c in read(owl(classes)).concepts.values() if c.obsolete] == ["RID2", "RID3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SMALL[:-40], "well-formed"),
        (b"", "well-formed"),
        (gzip.compress(SMALL)[:-30], "damaged or cut short"),
        (b"PK broken", "well-formed"),
        (b"<html><body><p>Please sign in</p></body></html>", "no RadLex class"),
        (owl('<owl:Class rdf:about="http://example.org/old#RID1"/>'), "RadLex 3.x"),
    ],
    ids=["cut", "empty", "cut gzip", "bad zip", "web page", "old"],
)
def test_bad_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(AtagError, match=message):
        read(content)


def test_expansion_is_limited(read, monkeypatch):
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    body = f'<owl:Class rdf:about="{RID}RID2"><rdfs:label>&e12;</rdfs:label></owl:Class>'
    with pytest.raises(AtagError, match="amplification"):
        read(owl(body, f'<!DOCTYPE r [<!ENTITY e0 "{"ha" * 500}">{laughs}]>'))
    monkeypatch.setattr(radlex, "MAX_BYTES", 2**20)
    with pytest.raises(AtagError, match="beyond 1 MiB"):
        read(gzip.compress(SMALL + b" " * 2**20))


def test_imports_and_external_entities_are_not_followed(read, web_server, tmp_path):
    (tmp_path / "secret").write_text("secret")
    doctype = f"""<!DOCTYPE r SYSTEM "{web_server.url}/dtd" [<!ENTITY rid "{RID}">
        <!ENTITY far SYSTEM "{web_server.url}/far">
        <!ENTITY near SYSTEM "{(tmp_path / "secret").as_uri()}">]>"""
    body = f"""<owl:Ontology rdf:about=""><owl:imports rdf:resource="{web_server.url}/more"/>
        </owl:Ontology><owl:Class rdf:about="&rid;RID2"><rdfs:label>lung&far;&near;</rdfs:label>
        </owl:Class>"""
    assert read(owl(body, doctype)).concepts["RID2"].name == "lung"
    assert web_server.paths == []


def test_the_cache_follows_content_and_survives_damage(read, tmp_path):
    cache = tmp_path / "cache"
    read(SMALL, cache=cache)
    [entry] = cache.iterdir()
    entry.write_text(entry.read_text().replace('"lung"', '"cached"'))
    assert read(SMALL, cache=cache).concepts["RID2"].name == "cached"
    assert read(SMALL.replace(b">lung<", b">chest<"), cache=cache).concepts["RID2"].name == "chest"
    entry.write_text("{")
    assert read(SMALL, cache=cache).concepts["RID2"] == LUNG


def test_the_whole_ontology(real_data):
    concepts = read_radlex(real_data / "radlex/radlex-composite.owl.gz").concepts
    assert len(concepts) == 46_573
    assert (concepts["RID34539"].name, concepts["RID34539"].parents) == (
        "pleural effusion",
        ("RID4872",),
    )
    assert concepts["RID9999"].name == "pharyngeal recess"  # named in a block of its own


def test_the_official_elements_of_4_4_and_4_1(real_data, read):
    ontology = read_radlex(real_data / "radlex/radlex_4.4-dev_excerpt.owl")
    assert ontology.version == "4.4-dev"
    assert Relation("RID34711", "Anatomical_Site", "RID192") in ontology.relations
    assert ontology.concepts["RID6744"].synonyms == ()  # its only one is Latin
    assert ontology.concepts["RID6743"].obsolete
    fragment = (real_data / "radlex/radlex_4.1_class_fragment.xml").read_text(encoding="utf-8")
    assert read(owl(fragment)).concepts["RID49888"].name == "comet-tail artifact (large)"


def test_release_3_is_refused_by_name(real_data):
    with pytest.raises(AtagError, match=r"RadLex 3\.x release"):
        read_radlex(real_data / "radlex/radlex_owl_v3.0.1.zip")
