"""Finding a dataset's reports by what they say."""

from typing import Literal

import msgspec
import polars as pl
import sqlalchemy as sa
from msgspec import Struct

from atag.errors import AtagError
from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.corrections import standing_reviews
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.catalogue.queries import has_any, read_keys
from atag.etl.catalogue.schema import studies
from atag.etl.cohort import read_criteria, search
from atag.kg.graph import Node
from atag.kg.names import require_name
from atag.review.session import CachedDerivation, SessionLike, derive
from atag.review.studies import StoredStudy, read_studies

PAGE = 20


class Query(Struct, frozen=True, omit_defaults=True):
    """What reports to list, and in what order. An empty field leaves none out."""

    finding: str = ""
    status: Literal["", "present", "uncertain", "absent"] = ""
    attribute: str = ""
    """One mention must have the finding, the status and the attribute."""
    having: str = ""
    """Cohort phrases, parted by semicolons. So is `lacking`."""
    lacking: str = ""
    words: str = ""
    """A study's id, or a part of its report."""
    origin: Literal["", "text", "annotations", "labels"] = ""
    split: Literal["", "train", "validation", "test"] = ""
    reviewed: Literal["", "yes", "no"] = ""
    order: Literal["", "unread", "random"] = ""


class Reports(Struct, frozen=True):
    studies: list[StoredStudy]
    """One page of them."""
    total: int
    searched: int
    criteria: list[str]
    """How the cohort phrases were read."""


def find_reports(
    dataset: str | None = None,
    query: Query | None = None,
    *,
    first: int = 0,
    limit: int = PAGE,
    workspace: SessionLike = None,
) -> Reports:
    """The reports that meet a query, with their findings: `limit` of them, from `first` on.

    >>> find_reports("iu", Query(finding="pneumothorax", status="uncertain")).total
    """
    try:
        query = msgspec.convert(msgspec.to_builtins(query or Query()), Query)
    except msgspec.ValidationError as error:
        raise AtagError(f"The query is not valid: {error}.") from None
    with derive(workspace) as derivation:
        record = derivation.dataset(dataset)
        keys, criteria = matching_keys(derivation, record, query)
        page = batches(keys.slice(first, limit).to_list())
        found = [study for batch in page for study in read_studies(derivation.catalogue, batch)]
        return Reports(found, len(keys), len(derivation.studies(record)), criteria)


def matching_keys(
    derivation: CachedDerivation, dataset: Dataset, query: Query, keep: int = 0
) -> tuple[pl.Series, list[str]]:
    """In order, and with how the cohort phrases were read. `keep` is listed in any case."""
    table = derivation.studies(dataset)
    origin: Origin = query.origin or ("labels" if dataset.origin == "labels" else "text")
    tests = [pl.col("split") == query.split] if query.split else []
    criteria: list[str] = []

    def among(keys: pl.Series) -> pl.Expr:
        return pl.col("study").is_in(keys.implode())

    if query.finding or query.status or query.attribute:
        tests.append(among(_mentioning(derivation, dataset, origin, query)))
    own = studies.c.dataset == dataset.name
    if query.having.strip("; ") or query.lacking.strip("; "):
        wanted, unwanted = (
            read_criteria(derivation, dataset, [p for p in phrases.split(";") if p.strip()])
            for phrases in (query.having, query.lacking)
        )
        readable = table.filter("labelled" if origin == dataset.origin else origin)["study"]
        tests.append(among(search(derivation, dataset, origin, readable, wanted, unwanted)[0]))
        criteria = [*(f"With: {c}." for c in wanted), *(f"Without: {c}." for c in unwanted)]
    if words := query.words.strip():
        worded = sa.or_(studies.c.id == words, studies.c.text.icontains(words, autoescape=True))
        tests.append(among(read_keys(derivation.catalogue, own & worded)))
    if query.reviewed:
        reviewed = pl.Series(list(standing_reviews(derivation.catalogue, own)), dtype=pl.Int64)
        tests.append(among(reviewed) == (query.reviewed == "yes"))

    order = {"": [], "unread": [~pl.col("unread")], "random": [pl.col("study").hash(0)]}
    chosen = table.filter(pl.all_horizontal(True, *tests) | (pl.col("study") == keep))
    return chosen.sort([*order[query.order], "study"])["study"], criteria


def _mentioning(
    derivation: CachedDerivation, dataset: Dataset, origin: Origin, query: Query
) -> pl.Series:
    """A name also stands for those that were merged into it."""
    lexicon = derivation.lexicon([dataset])
    merged = derivation.corrections(dataset.name).includes({})
    name = query.finding and require_name(
        query.finding, "abnormality", lexicon.abnormalities, lexicon
    )
    mentions = derivation.mentions(
        dataset, origin, {name, *merged.get(Node(name), ())} if name else None
    )
    if query.status:
        mentions = mentions.filter(status=query.status)
    if query.attribute:
        said = require_name(query.attribute, "attribute", lexicon.attributes, lexicon)
        mentions = mentions.filter(has_any({said, *merged.get(Node(name, said), ())}))
    return mentions["study"]
