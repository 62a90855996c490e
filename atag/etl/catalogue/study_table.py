"""A dataset's studies, as the rows of a snapshot."""

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.findings import has_origin
from atag.etl.catalogue.queries import has_unread, read_frame, read_keys, read_mentions
from atag.etl.catalogue.schema import UNLISTED, boxes, images, studies
from atag.extract.chexpert import chexpert_labels
from atag.extract.finding import Finding, FindingAttribute, Status
from atag.extract.rulebook import rules
from atag.kg.building.facts import Facts
from atag.kg.ontology.lexicon import Lexicon
from atag.snapshot import STUDY_COLUMNS, Scope

_NO_FINDING = "No Finding"
_MALPOSITIONED = "malpositioned"


def read_study_table(
    catalogue: sa.Connection, dataset: Dataset, facts: Facts, lexicon: Lexicon
) -> tuple[pl.DataFrame, Scope]:
    """Each study's key as `study`, and a snapshot's columns but `normal`. Also what they label.

    The order is by id, so that neither the database nor the order of loading matters.
    """
    own = (studies.c.dataset == dataset.name) & (studies.c.split != UNLISTED)
    stored = {name: kind for name, kind in STUDY_COLUMNS.items() if name in studies.c}
    query = sa.select(studies.c.key.label("study"), *studies.c[tuple(stored)]).where(own)
    table = read_frame(catalogue, query, pl.Schema({"study": pl.Int64(), **stored}))

    scope, statuses = _statuses(catalogue, own, dataset, facts, lexicon)
    for lists in (statuses, _images(catalogue, own), _boxes(catalogue, own)):
        table = table.join(lists, on="study", how="left")
    table = table.join(_text_labels(catalogue, own, lexicon), on="study", how="left")
    table = table.with_columns(
        *(pl.col(name).fill_null([]) for name, kind in table.schema.items() if kind == pl.List),
        pl.col("indication").fill_null(""),
        partial=pl.col("study").is_in(facts.partial.implode()),
    )
    return table.sort("id"), scope


def _statuses(
    catalogue: sa.Connection,
    own: sa.ColumnElement[bool],
    dataset: Dataset,
    facts: Facts,
    lexicon: Lexicon,
) -> tuple[Scope, pl.DataFrame]:
    """What the dataset labels, and each study's lists of what is `present` and `unknown`."""
    name, present = pl.col("abnormality"), pl.col("present")
    mentioned = facts.rows.group_by("study", "abnormality").agg(present.any())
    if dataset.origin == "labels":
        stated = read_mentions(catalogue, own, "labels", None, ["present", "absent", "uncertain"])
        scope = Scope("labels", frozenset(stated["abnormality"]), frozenset())
        every = facts.studies.to_frame("study").join(stated.select(name.unique()), how="cross")
        blank = every.join(stated, on=["study", "abnormality"], how="anti")
        mentioned = pl.concat([mentioned, blank.with_columns(present=False)])
    elif dataset.origin == "annotations":  # coders have a vocabulary of their own
        used = (frozenset(facts.rows[column].unique()) for column in ("abnormality", "attribute"))
        scope = Scope("annotations", *used)
    else:
        known = (lexicon.abnormalities, lexicon.attributes)
        scope = Scope("text", *(frozenset(lexicon.ids_by_name(ids)) for ids in known))
    lists = mentioned.group_by("study").agg(
        present=name.filter(present).sort(), unknown=name.filter(~present).sort()
    )
    return scope, lists


def _images(catalogue: sa.Connection, own: sa.ColumnElement[bool]) -> pl.DataFrame:
    query = sa.select(images).join(studies).where(own)
    schema = pl.Schema({"study": pl.Int64, "path": pl.String, "view": pl.String})
    files = read_frame(catalogue, query, schema)
    return files.group_by("study").agg(images=pl.struct("path", "view").sort_by("path"))


def _boxes(catalogue: sa.Connection, own: sa.ColumnElement[bool]) -> pl.DataFrame:
    schema = pl.Schema(
        {
            "study": pl.Int64(),
            "number": pl.Int64(),
            "image": pl.String(),
            "abnormality": pl.String(),
        }
        | dict.fromkeys(("x", "y", "width", "height"), pl.Float64())
    )
    drawn = read_frame(catalogue, sa.select(boxes).join(studies).where(own), schema)
    x, y = pl.col("x"), pl.col("y")
    box = pl.struct(
        "abnormality",
        "image",
        left=x,
        top=y,
        right=x + pl.col("width"),
        bottom=y + pl.col("height"),
    )
    return drawn.group_by("study").agg(boxes=box.sort_by("number"))


def _text_labels(
    catalogue: sa.Connection, own: sa.ColumnElement[bool], lexicon: Lexicon
) -> pl.DataFrame:
    """For each report that was read: the concepts `in_text`, and its `observations`."""
    mentions = read_mentions(catalogue, own, "text", None, ["present", "uncertain"])
    moves = rules("chexpert")["with_attribute"].values()
    telling = pl.element().filter(pl.element().is_in({_MALPOSITIONED}.union(*moves)))
    mentions = mentions.with_columns(pl.col("attributes").list.eval(telling))  # far fewer wordings
    wording = ["abnormality", "status", "attributes"]
    ids = lexicon.ids_by_name(lexicon.abnormalities)
    attribute_ids = lexicon.ids_by_name(lexicon.attributes)

    def effect(name: str, status: Status, names: list[str]) -> tuple[str, list[str]]:
        concepts = {each: attribute_ids[each] for each in names if each in attribute_ids}
        said = (FindingAttribute(b, id, lexicon.attributes[id]) for b, id in concepts.items())
        misplaced = _MALPOSITIONED in names
        finding = Finding(name, ids.get(name, ""), status, (*said,), 0, 0, malpositioned=misplaced)
        labels = chexpert_labels([finding], lexicon)
        return finding.concept, [label for label, value in labels.items() if value == 1]

    distinct = mentions.select(wording).unique()
    schema = {"concept": pl.String(), "labels": pl.List(pl.String)}
    effects = pl.DataFrame([effect(*row) for row in distinct.rows()], schema, orient="row")
    labels = pl.col("labels").explode().drop_nulls()
    found = (
        mentions.join(distinct.hstack(effects), on=wording)
        .group_by("study")
        .agg(
            in_text=pl.col("concept").unique().sort(),
            observations=labels.filter(labels != _NO_FINDING).unique().sort(),
            harmless=pl.col("labels").list.contains(_NO_FINDING).all(),
        )
    )
    read = own & has_origin("text")
    whole = read_keys(catalogue, read & ~has_unread())
    healthy = pl.col("harmless").fill_null(True) & pl.col("study").is_in(whole.implode())
    observed = pl.col("observations").fill_null([])
    table = read_keys(catalogue, read).to_frame().join(found, on="study", how="left")
    return table.select(
        "study",
        "in_text",
        pl.when(healthy).then(observed.list.concat(pl.lit(_NO_FINDING))).otherwise(observed),
    )
