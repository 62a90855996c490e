"""The studies that have some findings and lack others."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

import polars as pl
import sqlalchemy as sa

from atag.errors import AtagError
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.findings import has_origin
from atag.etl.catalogue.queries import (
    has_any,
    has_unread,
    read_identities,
    read_keys,
)
from atag.etl.catalogue.schema import UNLISTED, studies
from atag.etl.graphs import current_catalogue
from atag.etl.search.advice import Advice, read_advice, read_recommendations
from atag.etl.search.novelty import NEW, with_new
from atag.etl.search.period import in_period
from atag.etl.search.wording import described, joined, sentences_of
from atag.extract.finding import Status
from atag.kg.criteria import Criterion, CriterionReader
from atag.kg.ontology.lexicon import Lexicon
from atag.workspace import Workspace, WorkspaceLike

Doubt = Literal["neither", "present", "absent"]

_EVIDENCE = ["study", "start", "end", "description"]


@dataclass(frozen=True, slots=True, repr=False)
class Cohort:
    studies: pl.DataFrame
    """By id: `id`, `patient`, `split`, the `findings` that matched, any `sentences` and `date`."""
    searched: int
    origin: Origin
    having: list[Criterion | Advice]
    lacking: list[Criterion | Advice]
    undated: int = 0
    """How many studies were not searched, because a period was asked for and they have no date."""
    unread: int = 0
    """How many of the searched studies have unread text, if that counted against them."""
    unordered: int = 0
    """How many have no date, if a new finding was asked for."""

    unlisted: int = 0
    """How many were not searched, because the dataset's split file lacks them."""

    def __repr__(self) -> str:
        return f"<Cohort of {len(self.studies):,} studies, which are in `.studies`>"

    def summary(self) -> str:
        lines = [
            *(f"With: {criterion}." for criterion in self.having),
            *(f"Without: {criterion}." for criterion in self.lacking),
            f"{len(self.studies):,} of {self.searched:,} studies, by their {self.origin}.",
        ]
        return "\n".join([*lines, *self.warnings()])

    def warnings(self) -> list[str]:
        """Which studies may be missing from the cohort, and why."""
        lines = []
        if self.undated:
            lines.append(f"Not searched, because they have no date: {self.undated:,}.")
        if self.unlisted:
            lines.append(f"Not searched, because the split file lacks them: {self.unlisted:,}.")
        if self.unordered:
            lines.append(
                f"With no date, so only the report can call a finding new: {self.unordered:,}. "
                "Build with --date-column if the source has dates."
            )
        if self.unread:
            lines.append(
                f"With unread text, and so listed only if they deny the finding: {self.unread:,}. "
                "Use --uncertain absent to take their silence as absence."
            )
        return lines


def find_cohort(
    dataset: str | None = None,
    having: Sequence[str] | str = (),
    lacking: Sequence[str] | str = (),
    *,
    since: date | str | None = None,
    until: date | str | None = None,
    uncertain: Doubt = "neither",
    exact: bool = False,
    origin: Origin | None = None,
    sentences: bool = False,
    workspace: WorkspaceLike = None,
) -> Cohort:
    """Search all splits for criteria such as "moderate or large left effusion".

    A criterion can also be "nodule over 6 mm", "malpositioned tube", "new pneumothorax" or
    "follow-up recommended". By default a finding that is only suspected does not meet `having`,
    and its study does not meet `lacking`. A study with unread text meets it only by a denial.
    Studies with nothing to read are never listed.

    Example:
        find_cohort("ours", "nodule over 6 mm", "follow-up recommended", since="2024").studies
    """
    if not (having or lacking or since or until):
        raise AtagError(
            "Say what to look for, as in: --with 'left effusion' --without pneumothorax"
        )
    if uncertain not in get_args(Doubt):
        raise AtagError(f"`uncertain` is one of {', '.join(get_args(Doubt))}, not {uncertain!r}.")
    with current_catalogue(Workspace(workspace)) as catalogue:
        derivation = Derivation(catalogue)
        record = derivation.dataset(dataset)
        wanted, unwanted = (
            read_criteria(derivation, record, each, exact) for each in (having, lacking)
        )
        origin = _origin(record, origin, [*wanted, *unwanted])
        readable = searchable(catalogue, record, origin)
        among, undated = readable & in_period(since, until), 0
        if since or until:
            undated = count_undated(catalogue, record, readable)
        keys = read_keys(catalogue, among)
        searched = len(keys)

        keys, evidence = search(derivation, record, origin, keys, wanted, unwanted, uncertain)
        table = _listed(catalogue, keys, evidence, origin, sentences=sentences)
        doubted = unwanted and origin == "text" and uncertain != "absent"
        unread = len(read_keys(catalogue, among & has_unread())) if doubted else 0
        dated = sa.select(studies.c.key).where(readable, studies.c.date.is_not(None))
        unused = (studies.c.dataset == record.name) & (studies.c.split == UNLISTED)
        unlisted, unordered = len(read_keys(catalogue, unused)), 0
        if any(isinstance(each, Criterion) and each.names(NEW) for each in (*wanted, *unwanted)):
            unordered = len(read_keys(catalogue, among & studies.c.date.is_(None)))
        table = table.drop("study", *(() if catalogue.scalar(dated.limit(1)) else ["date"]))
    return Cohort(
        table.sort("id"), searched, origin, wanted, unwanted, undated, unread, unordered, unlisted
    )


def search(
    derivation: Derivation,
    dataset: Dataset,
    origin: Origin,
    keys: pl.Series,
    wanted: Sequence[Criterion | Advice],
    unwanted: Sequence[Criterion | Advice],
    uncertain: Doubt = "neither",
) -> tuple[pl.Series, list[pl.DataFrame]]:
    """Those of the studies that are in the cohort, and the statements that meet each criterion."""
    catalogue, own = derivation.catalogue, studies.c.dataset == dataset.name
    found, not_found = (
        [each for each in criteria if isinstance(each, Criterion)]
        for criteria in (wanted, unwanted)
    )
    lexicon = derivation.lexicon([dataset])
    names = {name for each in (*found, *not_found) for name in each.abnormalities}
    # Silence shows a lack only in a study that was read in full.
    partial = keys if origin == "labels" else keys.clear()
    if not_found and origin == "text" and uncertain != "absent":
        partial = read_keys(catalogue, own & has_unread())
    statuses = ("present", "uncertain") if partial.is_empty() else get_args(Status)
    mentions = derivation.mentions(dataset, origin, names, statuses)
    if any(each.names(NEW) for each in (*found, *not_found)):
        mentions = with_new(catalogue, origin, lexicon, mentions, own)
    keys = _meeting(keys, mentions, found, not_found, uncertain)
    for criterion in not_found:
        told = _in(keys, _settled(criterion, mentions, lexicon, origin))
        keys = keys.filter(told | ~keys.is_in(partial.implode()))
    evidence = [_having(each, mentions, uncertain).with_columns(described()) for each in found]
    for criteria, is_wanted in ((wanted, True), (unwanted, False)):
        for advice in (each for each in criteria if isinstance(each, Advice)):
            rows = read_recommendations(catalogue, own).filter(advice.met)
            keys = keys.filter(_in(keys, rows) == is_wanted)
            evidence.append(rows)
    return keys, evidence


def _meeting(
    keys: pl.Series,
    mentions: pl.DataFrame,
    wanted: Sequence[Criterion],
    unwanted: Sequence[Criterion],
    uncertain: Doubt = "neither",
) -> pl.Series:
    """Those of the studies whose mentions meet each wanted criterion, and may meet no other."""
    for criterion in wanted:
        keys = keys.filter(_in(keys, _having(criterion, mentions, uncertain)))
    doubt_counts = uncertain != "absent"
    stated = mentions.filter(_asserted(doubt_counts))
    for criterion in unwanted:
        keys = keys.filter(~_in(keys, stated.filter(meets(criterion).fill_null(doubt_counts))))
    return keys


def _having(criterion: Criterion, mentions: pl.DataFrame, uncertain: Doubt) -> pl.DataFrame:
    return mentions.filter(_asserted(uncertain == "present"), meets(criterion))


def _asserted(doubt_counts: bool) -> pl.Expr:
    return pl.col("status").is_in(["present", "uncertain"] if doubt_counts else ["present"])


def meets(criterion: Criterion) -> pl.Expr:
    """Null for a finding that lacks only a size, where one is asked for."""
    sizes = (
        pl.col("size_mm").is_between(each.least, each.most, "both" if each.inclusive else "none")
        for each in criterion.sizes
    )
    named = pl.col("abnormality").is_in(list(criterion.abnormalities))
    return pl.all_horizontal(named, *map(has_any, criterion.attributes), *sizes)


def _settled(
    criterion: Criterion, mentions: pl.DataFrame, lexicon: Lexicon, origin: Origin
) -> pl.DataFrame:
    """The studies that say whether they have each abnormality of a criterion."""
    names, kinds = criterion.abnormalities, lexicon.kinds.values()
    broadest = {name for name, *above in kinds if name in names and names.isdisjoint(above)}
    told = mentions.filter(pl.col("abnormality").is_in(list(broadest)))
    if criterion.attributes and origin == "labels":  # a finding without a box may lie anywhere
        told = told.filter((pl.col("status") == "absent") | (pl.col("attributes").list.len() > 0))
    counts = told.group_by("study").agg(pl.col("abnormality").n_unique())
    return counts.filter(abnormality=len(broadest))


def _in(keys: pl.Series, rows: pl.DataFrame) -> pl.Series:
    return keys.is_in(rows["study"].implode())


def searchable(
    catalogue: sa.Connection, dataset: Dataset, origin: Origin
) -> sa.ColumnElement[bool]:
    """The dataset's studies that `origin` says something of, of which there must be some."""
    readable = studies.c.labelled if origin == dataset.origin else has_origin(origin)
    among = (studies.c.dataset == dataset.name) & readable
    if not catalogue.scalar(sa.select(studies.c.key).where(among).limit(1)):
        raise AtagError(f"No study of {dataset.name} has {origin}. Choose another with --from.")
    return among


def count_undated(catalogue: sa.Connection, dataset: Dataset, among: sa.ColumnElement[bool]) -> int:
    """For a search by date, which needs some studies that have one."""
    counts = sa.select(sa.func.count(), sa.func.count(studies.c.date)).where(among)
    size, dated = catalogue.execute(counts).one()
    if not dated:
        raise AtagError(
            f"No study of {dataset.name} has a date. Build it again with --source, and name the "
            "table's column of dates with --date-column."
        )
    return int(size - dated)


def read_criteria(
    derivation: Derivation, dataset: Dataset, texts: Sequence[str] | str, exact: bool = False
) -> list[Criterion | Advice]:
    merged = derivation.corrections(dataset.name).includes({})
    reader = CriterionReader(derivation.lexicon([dataset]), merged, exact=exact)
    texts = [texts] if isinstance(texts, str) else texts
    return [read_advice(text) or reader.read(text) for text in texts]


def _origin(dataset: Dataset, asked: Origin | None, criteria: list[Criterion | Advice]) -> Origin:
    """That of the graph, unless a criterion asks what only a report's text can tell."""
    detailed = [
        each
        for each in criteria
        if isinstance(each, Advice) or each.sizes or each.names("malpositioned")
    ]
    new = any(isinstance(each, Criterion) and each.names(NEW) for each in criteria)
    use_text = dataset.origin == "annotations" and (detailed or new)
    origin = asked or ("text" if use_text else dataset.origin)
    if origin not in get_args(Origin):
        raise AtagError(f"--from is one of {', '.join(get_args(Origin))}, not {origin!r}.")
    if detailed and origin != "text":
        raise AtagError(f"Only a report's text tells of {detailed[0]}, and not its {origin}.")
    if detailed:
        dataset.require_details()
    return origin


def _listed(
    catalogue: sa.Connection,
    keys: pl.Series,
    evidence: list[pl.DataFrame],
    origin: Origin,
    *,
    sentences: bool,
) -> pl.DataFrame:
    schema = dict.fromkeys(_EVIDENCE, pl.Int64()) | {"description": pl.String()}
    matched = pl.concat(
        [pl.DataFrame(schema=schema), *(rows.select(_EVIDENCE) for rows in evidence)],
        how="vertical_relaxed",
    )
    matched = matched.filter(pl.col("study").is_in(keys.implode()))
    matched = matched.sort("study", "start", maintain_order=True)
    columns = {"findings": joined("description")}
    if sentences:
        matched = matched.with_columns(sentences_of(catalogue, matched, origin))
        columns["sentences"] = joined("sentence")
    table = read_identities(catalogue, keys)
    table = table.join(matched.group_by("study").agg(**columns), on="study", how="left")
    return table.with_columns(pl.col(*columns).fill_null("")).select(pl.exclude("date"), "date")
