"""Reads the chest lexicon that ships in `chest/`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from atag.kg.ontology.concept import Concept
from atag.kg.ontology.vocabulary import Vocabulary, local_id
from atag.kg.ontology.words import expand, normal_phrase

_FOLDER = Path(__file__).with_name("chest")


@cache
def read_chest_file(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))


def radlex_excerpt() -> dict[str, Concept]:
    """The RadLex classes that the chest lexicon uses, with all their ancestors."""
    lines = (_FOLDER / "radlex.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {rid: Concept(rid, name, tuple(parents.split())) for rid, parents, name in rows}


def _define(vocabulary: Vocabulary, name: str, entry: dict[str, str]) -> str:
    if "concept" in entry:
        concept = Concept(entry["concept"], name, vocabulary.concepts[entry["concept"]].parents)
    else:
        concept = Concept(local_id(name), name, (entry["parent"],))
    vocabulary.concepts[concept.id] = concept
    for term in (normal_phrase(name), *expand(entry.get("terms", ""))):
        vocabulary.terms[term] = (concept.id,)
    return concept.id


def chest_vocabulary() -> Vocabulary:
    vocabulary = Vocabulary(radlex_excerpt())
    for attribute_type, entries in read_chest_file("attributes").items():
        for name, entry in entries.items():
            vocabulary.attributes[_define(vocabulary, name, entry)] = attribute_type  # type: ignore[assignment]
    for site, entries in (
        *read_chest_file("abnormalities").items(),
        *read_chest_file("uncommon").items(),
    ):
        for name, entry in entries.items():
            organ = None if site == "anywhere" else site
            vocabulary.abnormalities[_define(vocabulary, name, entry)] = organ

    compounds = read_chest_file("compounds")
    ids = vocabulary.ids_by_name()
    for terms, names in (*compounds["means"].items(), (compounds["ignore"], ())):
        vocabulary.terms |= dict.fromkeys(expand(terms), tuple(ids[name] for name in names))
    return vocabulary
