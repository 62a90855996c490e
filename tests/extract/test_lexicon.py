from collections import Counter

import pytest

from atag.errors import AtagError
from atag.extract.extractor import Extractor
from atag.extract.grammar.symbols import cue_meanings, term_meanings
from atag.extract.rulebook import names, rules
from atag.kg.ontology import lexicon_chest
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.vocabulary import lineage
from atag.kg.ontology.words import expand, normal_phrase

BUILTIN = Lexicon.builtin()


def entries():
    for file in ("abnormalities", "uncommon", "attributes"):
        for group in lexicon_chest.read_chest_file(file).values():
            yield from group.items()


def test_the_excerpt_is_radlex(radlex):
    for rid, concept in lexicon_chest.radlex_excerpt().items():
        real = radlex.concepts[rid]
        assert (concept.name, set(concept.parents)) == (real.name, set(real.parents))
        assert not real.obsolete


def test_each_rid_is_the_class_of_that_name(radlex):
    """Our name shares a stem with RadLex's, or is listed here as its synonym."""
    checked = {"cholelithiasis", "dense", "ill-defined", "well-defined", "malpositioned"}
    checked |= {"bone island", "splenomegaly", "hepatomegaly"}
    for name, entry in entries():
        if real := radlex.concepts.get(entry.get("concept")):
            theirs = " ".join((real.name, *real.synonyms)).lower()
            assert name in checked or any(word[:6] in theirs for word in name.split()), name


def test_every_concept_hangs_under_the_root_of_radlex():
    for concept in (*BUILTIN.abnormalities, *BUILTIN.attributes):
        assert "RID1" in lineage(concept, BUILTIN.concepts)


def test_names_and_terms_are_unique():
    assert len(BUILTIN.ids_by_name()) == len(list(entries()))
    terms = Counter(
        term
        for name, entry in entries()
        for term in {normal_phrase(name), *expand(entry.get("terms", ""))}
    )
    assert [term for term, count in terms.items() if count > 1] == []


def test_every_phrase_is_in_normal_form_and_no_term_hides_a_cue():
    phrases = {*term_meanings(BUILTIN), *cue_meanings()}
    assert [phrase for phrase in phrases if normal_phrase(phrase) != phrase] == []
    assert set(BUILTIN.terms) & set(cue_meanings()) == set()


def test_the_rules_name_only_what_exists():
    findings, chexpert = rules("findings"), rules("chexpert")
    listings = [value for value in findings.values() if isinstance(value, str)]
    listings += [
        rule[key] for rule in findings["composed"].values() for key in ("parts", "qualities")
    ]
    listings += [*findings["composed"], *chexpert["labels"].values()]
    listings += [chexpert["incidental"], chexpert["unlabelled"]]
    known = {*BUILTIN.ids_by_name(), *findings["parts"], *findings["qualities"]}
    assert {name for listing in listings for name in names(listing)} - known == set()


def test_json_round_trip():
    assert Lexicon.from_json(BUILTIN.to_json()) == BUILTIN


def test_a_newer_format_is_refused():
    with pytest.raises(AtagError, match="Upgrade"):
        Lexicon.from_json(BUILTIN.to_json().replace(b'"format":1', b'"format":99'))


def test_radlex_adds_names(widened, extractor):
    text = "Small ureterocele. No portal hypertension."
    assert extractor.findings(text) == []
    found = [(finding.abnormality, finding.status) for finding in widened.findings(text)]
    assert found == [("ureterocele", "present"), ("portal hypertension", "absent")]


def test_radlex_finds_nothing_in_normal_anatomy(widened):
    text = (
        "The thymus, azygos vein, aortopulmonary window, right paratracheal stripe, gastric fundus "
        "and thoracic inlet are seen. Cervical lordosis is maintained. Thymic sail sign."
    )
    assert widened.findings(text) == []


def test_radlex_keeps_names_unique_and_the_grammar_whole(widened):
    lexicon = widened.lexicon
    assert len(lexicon.ids_by_name()) == len(lexicon.abnormalities) + len(lexicon.attributes)
    grammar = {*cue_meanings(), *term_meanings(BUILTIN)} - set(BUILTIN.terms)
    assert grammar & set(lexicon.terms) == set()


def test_everyday_names_of_radlex_do_not_misfire(real_data, widened, extractor):
    rows = (real_data / "radlex/ambiguous_names.tsv").read_text().splitlines()[1:]
    for name, why, _ in (row.split("\t") for row in rows):
        if "short" in why or "common-word" in why:
            text = f"The {name} nodule."
            assert widened.findings(text) == extractor.findings(text)


def with_rows(tmp_path, *rows, base=BUILTIN):
    path = tmp_path / "terms.csv"
    path.write_text("\n".join(("term,concept,kind,type", *rows)))
    return base.with_file(path)


def test_a_users_terms_add_and_win(tmp_path):
    lexicon = with_rows(
        tmp_path,
        "wet lung,pulmonary edema,abnormality,",
        "PLE,rid34539,Abnormality,",
        "blob,,abnormality,",
        "density,,ignore,",
        "teeny,tiny,attribute,",
        "ventral,ventral,attribute,place",
    )
    findings = Extractor(lexicon).findings("No wet lungs. Teeny PLE. Ventral blobs. Densities.")
    assert [(f.concept, f.status, [(a.name, a.type) for a in f.attributes]) for f in findings] == [
        ("RID4866", "absent", []),
        ("RID34539", "present", [("tiny", "size")]),
        ("local:blob", "present", [("ventral", "place")]),
    ]
    assert "wet lung" not in BUILTIN.terms


def test_a_name_may_be_of_both_kinds(tmp_path):
    lexicon = with_rows(tmp_path, "tension,,abnormality,")
    assert lexicon.terms["tension"] == ("local:tension-abnormality",)
    assert "local:tension" in lexicon.attributes


def test_a_users_rid_takes_its_place_in_radlex(tmp_path, radlex):
    lexicon = with_rows(tmp_path, "cor pulm,RID3234,abnormality,").widened(radlex)
    assert lexicon.concepts["RID3234"].parents == radlex.concepts["RID3234"].parents


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["x,y,finding,"], "use abnormality, attribute or ignore"),
        (["x,RID5824,abnormality,"], "not an abnormality"),
        (["x,y,attribute,colour"], "type must be"),
        (["--,y,abnormality,"], "needs a Latin letter"),
        (["x,mass,abnormality,", "X,nodule,abnormality,"], "another meaning"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, rows, cause):
    with pytest.raises(AtagError, match=cause):
        with_rows(tmp_path, *rows)
