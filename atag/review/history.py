"""All that curators have done to a graph and its dataset, in one list."""

from typing import NamedTuple

from msgspec import Struct

from atag.etl.catalogue.corrections import (
    REMOVED,
    Review,
    Term,
    not_undone,
    read_reviews,
    read_terms,
    standing_terms,
)
from atag.etl.catalogue.decisions import read_log
from atag.etl.catalogue.schema import studies
from atag.kg.curation import Decision, undone
from atag.review.session import CachedDerivation, SessionLike, derive


class Undo(NamedTuple):
    """The page's action that takes something back."""

    action: str
    fields: dict[str, str]

    @classmethod
    def of(cls, record: Decision | Review | Term) -> "Undo":
        if isinstance(record, Decision):
            return cls("decide", {"graph": record.graph, "verb": "undo", "other": record.id})
        if isinstance(record, Review):
            fields = {"graph": record.dataset, "study": record.study, "review": record.id}
            return cls("undo-review", fields)
        return cls("remove-term", {"graph": record.dataset, "term": record.term})


class Entry(Struct, frozen=True):
    record: Decision | Review | Term
    what: str
    undone: bool
    undo: Undo | None
    """None if it cannot be undone now."""

    def __repr__(self) -> str:
        return f"<Entry by {self.record.who} at {self.record.made_at}>"


def history(graph: str | None = None, *, workspace: SessionLike = None) -> list[Entry]:
    """Decisions, reviews of studies and added terms, the newest first.

    >>> [(entry.what, entry.record.who, entry.record.why) for entry in history("iu")]
    """
    with derive(workspace) as derivation:
        name = graph or derivation.dataset(None).name
        derivation.sources(name)
        entries = [
            *_decisions(derivation, name),
            *_reviews(derivation, name),
            *_terms(derivation, name),
        ]
    return sorted(entries, key=lambda entry: entry.record.made_at)[::-1]


def _decisions(derivation: CachedDerivation, graph: str) -> list[Entry]:
    log = {each.id: each for each in read_log(derivation.catalogue) if each.graph == graph}
    gone = undone(log.values())
    return [
        Entry(
            each,
            f"undo: {log.get(each.other, each.other)}" if each.verb == "undo" else str(each),
            each.id in gone,
            None if each.id in gone or each.verb == "undo" else Undo.of(each),
        )
        for each in log.values()
    ]


def _reviews(derivation: CachedDerivation, dataset: str) -> list[Entry]:
    own = studies.c.dataset == dataset
    entries = [
        Entry(review, f"review study {review.study} (lapsed: the report was amended)", False, None)
        for log in read_reviews(derivation.catalogue, own, lapsed=True).values()
        for review in not_undone(log)
    ]
    for log in read_reviews(derivation.catalogue, own).values():
        kept = not_undone(log)
        for review in log:
            is_undo = review.findings is None
            what = f"{'undo: ' * is_undo}review study {review.study}"
            undo = Undo.of(review) if review in kept[-1:] else None
            entries.append(Entry(review, what, not is_undo and review not in kept, undo))
    return entries


def _terms(derivation: CachedDerivation, dataset: str) -> list[Entry]:
    standing = set(standing_terms(derivation.catalogue, dataset).values())
    return [
        Entry(
            term,
            str(term),
            term.kind != REMOVED and term not in standing,
            Undo.of(term) if term in standing else None,
        )
        for term in read_terms(derivation.catalogue, dataset)
    ]
