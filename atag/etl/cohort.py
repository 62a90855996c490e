"""The studies that have some findings and lack others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl
import sqlalchemy as sa

from atag.errors import AtagError
from atag.etl.catalogue.datasets import Origin
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.evidence import Quoter
from atag.etl.catalogue.findings import has_origin
from atag.etl.catalogue.queries import has_any, read_identities, read_keys, read_mentions
from atag.etl.catalogue.schema import studies
from atag.etl.graphs import current_catalogue
from atag.kg.criteria import Criterion, CriterionReader
from atag.workspace import Workspace

Doubt = Literal["neither", "present", "absent"]


@dataclass(frozen=True, slots=True, repr=False)
class Cohort:
    studies: pl.DataFrame
    """By id: `id`, `patient`, `split`, the `findings` that matched and any `sentences`."""
    searched: int
    origin: Origin
    having: list[Criterion]
    lacking: list[Criterion]

    def __repr__(self) -> str:
        return f"<Cohort of {len(self.studies):,} studies, which are in `.studies`>"

    def summary(self) -> str:
        return "\n".join(
            [
                *(f"With: {criterion}." for criterion in self.having),
                *(f"Without: {criterion}." for criterion in self.lacking),
                f"{len(self.studies):,} of {self.searched:,} studies, by their {self.origin}.",
            ]
        )


def find_cohort(
    dataset: str | None = None,
    having: Sequence[str] = (),
    lacking: Sequence[str] = (),
    *,
    uncertain: Doubt = "neither",
    exact: bool = False,
    origin: Origin | None = None,
    sentences: bool = False,
    workspace: Workspace | None = None,
) -> Cohort:
    """Search all splits for criteria such as "moderate or large left effusion".

    By default a finding that is only suspected does not meet `having`, and its study does not meet
    `lacking`. Studies with nothing to read are never listed.
    """
    if not having and not lacking:
        raise AtagError(
            "Say what to look for, as in: --with 'left effusion' --without pneumothorax"
        )
    with current_catalogue(workspace) as catalogue:
        derivation = Derivation(catalogue)
        record = derivation.dataset(dataset)
        merged = derivation.corrections(record.name).includes({})
        reader = CriterionReader(derivation.lexicon([record]), merged, exact=exact)
        wanted, unwanted = list(map(reader.read, having)), list(map(reader.read, lacking))
        origin = origin or record.origin
        readable = studies.c.labelled if origin == record.origin else has_origin(origin)
        among = (studies.c.dataset == record.name) & readable
        table = read_keys(catalogue, among).to_frame()
        searched = len(table)
        if not searched:
            raise AtagError(f"No study of {record.name} has {origin}. Choose another with --from.")

        names = {name for criterion in (*wanted, *unwanted) for name in criterion.abnormalities}
        statuses = ["present"] if uncertain == "absent" else ["present", "uncertain"]
        mentions = read_mentions(catalogue, among, origin, names, statuses)
        for criterion in unwanted:
            table = table.join(mentions.filter(_meets(criterion)), on="study", how="anti")
        if uncertain != "present":
            mentions = mentions.filter(status="present")
        for criterion in wanted:
            table = table.join(mentions.filter(_meets(criterion)), on="study", how="semi")

        table = read_identities(catalogue, table["study"]).drop("date")
        matched = mentions.filter(pl.any_horizontal(False, *map(_meets, wanted)))
        matched = matched.join(table, on="study", how="semi", maintain_order="left")
        columns = {"findings": _described()}
        if sentences:
            matched = matched.with_columns(sentence=_sentences(catalogue, matched, origin))
            columns["sentences"] = pl.col("sentence")
    evidence = matched.group_by("study").agg(
        column.unique(maintain_order=True).str.join(" | ").alias(name)
        for name, column in columns.items()
    )
    table = table.join(evidence, on="study", how="left").drop("study").fill_null("").sort("id")
    return Cohort(table, searched, origin, wanted, unwanted)


def _meets(criterion: Criterion) -> pl.Expr:
    named = pl.col("abnormality").is_in(list(criterion.abnormalities))
    return pl.all_horizontal(named, *map(has_any, criterion.attributes))


def _described() -> pl.Expr:
    doubt = pl.when(status="uncertain").then(pl.lit("uncertain "))
    described = pl.col("attributes").list.len() > 0
    details = pl.when(described).then(pl.format(" ({})", pl.col("attributes").list.join(", ")))
    return pl.concat_str(doubt, "abnormality", details, ignore_nulls=True)


def _sentences(catalogue: sa.Connection, mentions: pl.DataFrame, origin: Origin) -> pl.Series:
    spans = mentions.select("study", "start", "end").iter_rows()
    quotes = [Quoter.of(catalogue, study).quote(origin, start, end) for study, start, end in spans]
    return pl.Series(quotes, dtype=pl.String)
