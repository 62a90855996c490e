from atag.kg.ontology.radlex import read_radlex
from tests.store.test_radlex import RID, owl


def test_obo_annotations_are_read_and_the_default_cache_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("ATAG_CACHE", str(tmp_path / "cache"))
    body = f"""<owl:Class rdf:about="{RID}RID2" xmlns:obo="http://purl.obolibrary.org/obo/"
        xmlns:in="http://www.geneontology.org/formats/oboInOwl#"><rdfs:label>lung</rdfs:label>
        <obo:IAO_0000115>An organ.</obo:IAO_0000115><in:hasExactSynonym>pulmo</in:hasExactSynonym>
        </owl:Class>"""
    (tmp_path / "RadLex.owl").write_bytes(owl(body))
    lung = read_radlex(str(tmp_path / "RadLex.owl")).concepts["RID2"]
    assert (lung.definition, lung.synonyms) == ("An organ.", ("pulmo",))
    assert len(list((tmp_path / "cache" / "radlex").iterdir())) == 1
