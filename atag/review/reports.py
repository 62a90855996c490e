"""Finding a dataset's reports by what they say."""

from typing import Literal, get_args

import msgspec
import polars as pl
import sqlalchemy as sa
from msgspec import Struct

from atag.errors import AtagError
from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.corrections import standing_reviews
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.catalogue.queries import read_keys
from atag.etl.catalogue.schema import studies
from atag.etl.cohort import meets, read_criteria, search
from atag.extract.finding import Status
from atag.kg.criteria import Criterion, CriterionReader
from atag.kg.names import require_name
from atag.review.session import CachedDerivation, SessionLike, derive
from atag.review.studies import StoredStudy, read_studies

PAGE = 20


class Query(Struct, frozen=True, omit_defaults=True):
    """What reports to list, and in what order. An empty field leaves none out."""

    finding: str = ""
    status: Literal["", "present", "uncertain", "absent"] = ""
    attribute: str = ""
    """One mention must have the finding, the status and the attribute.

    The finding may be a phrase, such as "rib fracture".
    """
    exact: bool = False
    """Whether to leave out a finding's kinds, and what is bilateral when a side is asked for."""
    having: str = ""
    """Cohort phrases, parted by semicolons. So is `lacking`."""
    lacking: str = ""
    words: str = ""
    """A part of a study's id or of its report."""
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
    """How the finding and the cohort phrases were read."""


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
    """In order, and with how the phrases were read. `keep` is listed in any case."""
    table = derivation.studies(dataset)
    origin: Origin = query.origin or ("labels" if dataset.origin == "labels" else "text")
    tests = [pl.col("split") == query.split] if query.split else []
    criteria: list[str] = []

    def among(keys: pl.Series) -> pl.Expr:
        return pl.col("study").is_in(keys.implode())

    if query.finding or query.status or query.attribute:
        criterion = _criterion(derivation, dataset, query)
        statuses = [query.status] if query.status else get_args(Status)
        mentions = derivation.mentions(dataset, origin, criterion.abnormalities, statuses)
        tests.append(among(mentions.filter(meets(criterion))["study"]))
        criteria += [f"Mentions of: {criterion}."] if query.finding else []
    own = studies.c.dataset == dataset.name
    if query.having.strip("; ") or query.lacking.strip("; "):
        wanted, unwanted = (
            read_criteria(
                derivation, dataset, list(filter(str.strip, each.split(";"))), query.exact
            )
            for each in (query.having, query.lacking)
        )
        readable = table.filter("labelled" if origin == dataset.origin else origin)["study"]
        tests.append(among(search(derivation, dataset, origin, readable, wanted, unwanted)[0]))
        criteria += [*(f"With: {c}." for c in wanted), *(f"Without: {c}." for c in unwanted)]
    if words := query.words.strip():
        worded = sa.or_(*(c.icontains(words, autoescape=True) for c in studies.c["id", "text"]))
        tests.append(among(read_keys(derivation.catalogue, own & worded)))
    if query.reviewed:
        reviewed = pl.Series(list(standing_reviews(derivation.catalogue, own)), dtype=pl.Int64)
        tests.append(among(reviewed) == (query.reviewed == "yes"))

    order = {"": [], "unread": [~pl.col("unread")], "random": [pl.col("study").hash(0)]}
    chosen = table.filter(pl.all_horizontal(True, *tests) | (pl.col("study") == keep))
    return chosen.sort([*order[query.order], "study"])["study"], criteria


def _criterion(derivation: CachedDerivation, dataset: Dataset, query: Query) -> Criterion:
    """What one mention must meet, read as a cohort's phrase is."""
    lexicon = derivation.lexicon([dataset])
    merged = derivation.corrections(dataset.name).includes({})
    reader = CriterionReader(lexicon, merged, exact=query.exact)
    if query.finding:
        return reader.read(f"{query.finding}: {query.attribute}".strip(": "))
    every = frozenset(lexicon.ids_by_name(lexicon.abnormalities))
    if not query.attribute:
        return Criterion(every, ())
    name = require_name(query.attribute, "attribute", lexicon.attributes, lexicon)
    return Criterion(every, (reader.covered(lexicon.ids_by_name(lexicon.attributes)[name]),))
