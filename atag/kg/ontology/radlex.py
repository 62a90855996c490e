"""The reader of RadLex 4.x, as RDF/XML: plain, zipped, or compressed by gzip, bzip2 or xz.

Only the file itself is read: neither `owl:imports` nor external entities are followed.
"""

import io
import re
import zipfile
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from atag.errors import AtagError
from atag.io.archives import File, members
from atag.io.atomic import atomic_path, sha256
from atag.io.downloads import user_cache
from atag.kg.ontology.concept import Concept, Ontology, Relation

CACHE_FORMAT = 2
MAX_BYTES = 256 * 2**20
OBSOLETE_ROOT = "RID15849"

_CLASS_IRI = re.compile(r"https?://(?:www\.)?radlex\.org/RID/#?(RID\d+)")
_OLD_CLASS_IRI = re.compile(r".*#RID\d+")
_NAMES = ("Preferred_name", "label", "Preferred_Name_for_Obsolete")
_RESTRICTIONS = ("someValuesFrom", "allValuesFrom", "hasValue")
_NOT_RELATIONS = {"subClassOf", "type", "Is_A", "Has_Subtype", "disjointWith"}
_REMEDY = "Get RadLex.owl, release 4.0 or later, from https://github.com/RSNA/RadLex."

_Statements = dict[str, dict[str, list[str]]]
"""Subject, then the predicate's local name, then the objects."""


def read_radlex(path: Path | str, cache: Path | str | None = None) -> Ontology:
    """Read RadLex's classes with their English names, is-a links and other relations.

    The same content is parsed only once: the result is kept in the folder `cache`, by default
    `ATAG_CACHE` or the user's cache folder.

    Example:
        ontology = read_radlex("RadLex.owl")
        ontology.concepts["RID34539"].name  # pleural effusion
    """
    if not (path := Path(path)).is_file():
        raise AtagError(f"There is no RadLex file at {path}. {_REMEDY}")
    folder = Path(cache or user_cache() / "radlex")
    entry = folder / f"radlex-{CACHE_FORMAT}-{sha256(path)}.json"
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(entry.read_bytes(), type=Ontology)
    ontology = _read(path)
    # A cache that cannot be written costs only time.
    with suppress(OSError, AtagError), atomic_path(entry, overwrite=True) as draft:
        draft.write_bytes(msgspec.json.encode(ontology))
    return ontology


def _read(path: Path) -> Ontology:
    links, texts = _parse(path, _content(path))
    version = next((t["versionInfo"][0] for s, t in texts.items() if _is_header(s, links, t)), "")
    ids = sorted(filter(_is_rid, links.keys() | texts.keys()))
    if version.startswith("3.") or (not ids and any(map(_OLD_CLASS_IRI.fullmatch, links))):
        raise AtagError(
            f"{path} is a RadLex 3.x release, which lacks the roots that ATAG needs, such as "
            f"clinical finding (RID34785). {_REMEDY}"
        )
    if not ids:
        raise AtagError(f"{path} holds no RadLex class. {_REMEDY}")

    parents = {id: _rids(links[id].get("subClassOf", [])) for id in ids}
    obsolete = _descendants(OBSOLETE_ROOT, parents)
    synonym_kinds = {"Synonym", "Acronym", "hasExactSynonym"} | {
        _local_name(subject)
        for subject, link in links.items()
        if "Synonym" in map(_local_name, link.get("subPropertyOf", ()))
    }
    concepts = {}
    for id in ids:
        text = texts[id]
        name = next((n for kind in _NAMES for n in text.get(kind, ()) if n != id), id)
        synonyms = {synonym for kind in synonym_kinds for synonym in text.get(kind, ())}
        concepts[id] = Concept(
            id=id,
            name=name,
            parents=parents[id],
            synonyms=tuple(sorted(synonyms - {name})),
            definition=" ".join(text.get("Definition") or text.get("IAO_0000115", ())),
            obsolete=id in obsolete,
        )
    relations = tuple(relation for id in ids for relation in _relations(id, links))
    return Ontology(version or "unknown", concepts, relations)


def _content(path: Path) -> bytes:
    """Of an archive, the largest OWL file, since a release may hold small companions too."""
    source = File.at(path, "RadLex.zip" if zipfile.is_zipfile(path) else "")
    content = None
    for file in members(source):
        if file is source or file.suffix in (".owl", ".rdf"):
            with file.stream() as stream:
                content = max(content or b"", stream.read(MAX_BYTES + 1), key=len)
    if content is None:
        raise AtagError(f"{path} holds no .owl file. {_REMEDY}")
    if len(content) > MAX_BYTES:
        raise AtagError(f"{path} expands beyond {MAX_BYTES >> 20} MiB, the limit. {_REMEDY}")
    return content


def _parse(path: Path, content: bytes) -> tuple[_Statements, _Statements]:
    """The statements whose objects are resources, and those whose objects are English text."""
    from owlready2 import OwlReadyOntologyParsingError, rdfxml_2_ntriples

    links: _Statements = defaultdict(dict)
    texts: _Statements = defaultdict(dict)

    @cache
    def short(iri: str) -> str:
        match = _CLASS_IRI.fullmatch(iri)
        return match[1] if match else iri

    def on_link(subject: str, predicate: str, target: str) -> None:
        links[short(subject)].setdefault(_local_name(predicate), []).append(short(target))

    def on_text(subject: str, predicate: str, value: object, tag: str) -> None:
        english = not tag.startswith("@") or tag.startswith("@en")
        if english and (text := " ".join(str(value).split())):
            texts[short(subject)].setdefault(_local_name(predicate), []).append(text)

    try:
        rdfxml_2_ntriples.parse(io.BytesIO(content), on_link, on_text)
    except OwlReadyOntologyParsingError as error:
        raise AtagError(
            f"{path} is not whole, well-formed RDF/XML ({error.__cause__}). {_REMEDY}"
        ) from error
    return links, texts


def _relations(id: str, links: _Statements) -> list[Relation]:
    """Relations are restrictions on a superclass, or plain statements in older releases."""
    pairs = {
        (name, target)
        for name, targets in links[id].items()
        if name not in _NOT_RELATIONS
        for target in _rids(targets)
    }
    for superclass in links[id].get("subClassOf", ()):
        restriction = links.get(superclass, {})
        for name in restriction.get("onProperty", ()):
            targets = [target for kind in _RESTRICTIONS for target in restriction.get(kind, ())]
            pairs.update((_local_name(name), target) for target in _rids(targets))
    return [Relation(id, name, target) for name, target in sorted(pairs)]


def _descendants(root: str, parents: dict[str, tuple[str, ...]]) -> set[str]:
    children = defaultdict(list)
    for id, above in parents.items():
        for parent in above:
            children[parent].append(id)
    found: set[str] = set()
    level = {root}
    while level:
        level = {id for parent in level for id in children[parent]} - found
        found |= level
    return found


def _is_header(subject: str, links: _Statements, text: dict[str, list[str]]) -> bool:
    return "versionInfo" in text and "Ontology" in map(_local_name, links[subject].get("type", ()))


def _is_rid(name: str) -> bool:
    return name.startswith("RID") and name[3:].isdigit()


def _rids(names: list[str]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(_is_rid, names))))


@cache
def _local_name(iri: str) -> str:
    return re.split("[#/]", iri)[-1]
