"""Phrases that the lexicon lacks, and adding them to one dataset's lexicon."""

import re
from collections import defaultdict

import polars as pl
import sqlalchemy as sa
from markupsafe import Markup
from msgspec import Struct

from atag.errors import AtagError
from atag.etl.catalogue.corrections import REMOVED, Term, append_term, signed, standing_terms
from atag.etl.catalogue.datasets import Dataset, write_dataset
from atag.etl.catalogue.evidence import Quoter
from atag.etl.catalogue.schema import studies, unread
from atag.etl.ingest.findings import make_lexicon
from atag.extract.unmatched import count_unmatched
from atag.io.html import Mark, marked
from atag.kg.names import find_name, suggestion
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_form, normal_phrase
from atag.review.session import CachedDerivation, SessionLike, derive

SAMPLE = 2000
"""The most reports in which unknown phrases are counted."""


class Phrase(Struct, frozen=True):
    """An unknown phrase, the number of reports that have it, and a sentence of the study `key`."""

    phrase: str
    reports: int
    key: int
    sentence: str

    @property
    def html(self) -> Markup:
        found = _pattern(self.phrase).finditer(self.sentence)
        return marked(self.sentence, [Mark(*match.span(), "unread") for match in found])

    def __repr__(self) -> str:
        return f"<Phrase in {self.reports:,} reports>"


def unknown_phrases(
    dataset: str | None = None, *, top: int = 50, workspace: SessionLike = None
) -> list[Phrase]:
    """The commonest phrases that nothing matched, and first those that leave text unread.

    >>> [(each.phrase, each.reports) for each in unknown_phrases("iu", top=3)]
    """
    with derive(workspace) as derivation:
        record = derivation.dataset(dataset)
        key = ("phrases", record.name, top)
        return derivation.remember(key, record.revision, lambda: _phrases(derivation, record, top))


def add_term(
    term: str,
    concept: str = "",
    kind: str = "abnormality",
    type: str = "pattern",
    *,
    dataset: str | None = None,
    why: str,
    who: str | None = None,
    workspace: SessionLike = None,
) -> Term:
    """Add a term to a dataset's lexicon for good, and read the reports that have it again.

    Args:
        concept: The name or RadLex id of what it means. Without one, it is a new concept.
        kind: abnormality, attribute or ignore.
        type: Of a new attribute: side, place, size, change or pattern.

    >>> add_term("wet lungs", "pulmonary edema", dataset="iu", why="Our residents' word")
    """
    with derive(workspace, write=True) as derivation:
        record = derivation.dataset(dataset)
        lexicon = derivation.lexicon([record])
        term, meant = " ".join(term.split()), _meaning(concept.strip(), kind, lexicon)
        if earlier := standing_terms(derivation.catalogue, record.name).get(normal_phrase(term)):
            raise AtagError(f"{earlier.who} has added that term already. Remove it to change it.")
        added = Term(
            dataset=record.name, term=term, concept=meant, kind=kind, type=type, **signed(who, why)
        )
        lexicon = lexicon.with_terms([added.row])
        append_term(derivation.catalogue, added)
        _read_again(derivation, record, term, lexicon)
    return added


def remove_term(
    term: str,
    *,
    dataset: str | None = None,
    why: str,
    who: str | None = None,
    workspace: SessionLike = None,
) -> Term:
    """Take back an `add_term`.

    >>> remove_term("wet lungs", dataset="iu", why="It also means congestion")
    """
    with derive(workspace, write=True) as derivation:
        record = derivation.dataset(dataset)
        if normal_phrase(term) not in standing_terms(derivation.catalogue, record.name):
            raise AtagError(f"No such term was added to {record.name}, so none was removed.")
        removed = Term(
            dataset=record.name, term=term, concept="", kind=REMOVED, type="", **signed(who, why)
        )
        append_term(derivation.catalogue, removed)
        _read_again(derivation, record, term, make_lexicon(derivation.catalogue, record))
    return removed


def added_terms(dataset: str | None = None, *, workspace: SessionLike = None) -> list[Term]:
    """The terms that were added to a dataset's lexicon. Each one's `row` is a lexicon file's."""
    with derive(workspace) as derivation:
        return list(standing_terms(derivation.catalogue, derivation.dataset(dataset).name).values())


def _meaning(concept: str, kind: str, lexicon: Lexicon) -> str:
    """A mistyped name must not become a new concept."""
    if not concept or kind == "ignore":
        return ""
    ids = lexicon.attributes if kind == "attribute" else lexicon.abnormalities
    if name := find_name(concept, ids, lexicon):
        return name
    if re.fullmatch(r"RID\d+", concept, re.IGNORECASE):
        return concept
    guess = suggestion(concept, lexicon.ids_by_name(ids))
    raise AtagError(
        f"No {kind} is named {concept[:100]!r}.{guess} Leave it out to make the term a new one."
    )


def _read_again(
    derivation: CachedDerivation, dataset: Dataset, term: str, lexicon: Lexicon
) -> None:
    """Only the studies that could have the term, in any spelling or number, can change."""
    stems = [word[: max(2, len(word) - 2)] for word in normal_phrase(term).split()]
    query = sa.select(*studies.c["key", "text", "codes", "labels"]).filter_by(dataset=dataset.name)
    keys = []
    for key, *texts in derivation.catalogue.execute(query):
        words = normal_form(" ".join(filter(None, texts)))
        if all(stem in words for stem in stems):
            keys.append(key)
    write_dataset(derivation.catalogue, dataset, lexicon)
    derivation.extract_again(dataset, keys, lexicon)


def _phrases(derivation: CachedDerivation, dataset: Dataset, top: int) -> list[Phrase]:
    order = ~pl.col("unread"), pl.col("study").hash(0)
    keys = derivation.studies(dataset).sort(order).head(SAMPLE)["study"].to_list()
    texts: dict[int, str] = dict.fromkeys(keys, "")
    passages: dict[int, list[str]] = defaultdict(list)
    query = sa.select(studies.c.key, studies.c.text, unread.c.start, unread.c.end).outerjoin(unread)
    for key, text, start, end in derivation.catalogue.execute(query.where(studies.c.key.in_(keys))):
        texts[key] = text
        if end:
            passages[key].append(text[start:end])
    lexicon = derivation.lexicon([dataset])
    counts = count_unmatched(texts.values(), lexicon)
    pressing = count_unmatched(map(".\n\n".join, passages.values()), lexicon)
    ranked = sorted(counts, key=lambda phrase: (-pressing[phrase], -counts[phrase], phrase))
    folded = {key: text.casefold() for key, text in texts.items()}
    return [Phrase(p, counts[p], *_example(p, texts, folded)) for p in ranked[:top]]


def _example(phrase: str, texts: dict[int, str], folded: dict[int, str]) -> tuple[int, str]:
    """A study's key and its sentence. A phrase that all reports spell another way has none."""
    pattern, word = _pattern(phrase), max(phrase.split(), key=len)
    for key, text in texts.items():
        if word in folded[key] and (match := pattern.search(text)):
            return key, Quoter("", text, None).quote("text", *match.span())
    return 0, ""


def _pattern(phrase: str) -> re.Pattern[str]:
    return re.compile(r"\b" + r"\W+".join(map(re.escape, phrase.split())) + r"\b", re.IGNORECASE)
