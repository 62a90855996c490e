"""Which findings are new: the report says so, or the patient's previous study did not have them."""

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.datasets import Origin
from atag.etl.catalogue.findings import has_origin
from atag.etl.catalogue.queries import (
    has_any,
    has_unread,
    read_identities_of,
    read_keys,
    read_mentions,
)
from atag.etl.catalogue.schema import studies
from atag.kg.ontology.lexicon import Lexicon

NEW = "new"
_MAY_BE_NEW = {NEW, "acute", "subacute", "recurrent"}
_MENTION = ["study", "number"]


def with_new(
    catalogue: sa.Connection,
    origin: Origin,
    lexicon: Lexicon,
    mentions: pl.DataFrame,
    among: sa.ColumnElement[bool],
) -> pl.DataFrame:
    """The mentions, with `new` among the attributes of those that the previous study lacked.

    `among` holds every study of their patients. A finding that its report calls stable, larger or
    old is not new. Nor is one whose previous study cannot tell.
    """
    is_chest = studies.c.skipped.is_distinct_from("not a chest exam")
    dated = among & studies.c.date.is_not(None) & is_chest
    changes = lexicon.ids_by_name(id for id, kind in lexicon.attributes.items() if kind == "change")
    candidates = (
        mentions.filter(pl.col("status") != "absent", ~has_any(changes.keys() - _MAY_BE_NEW))
        .select("study", "number", "abnormality", side=_side())
        .join(_previous(read_identities_of(catalogue, dated)), on="study")
    )
    if candidates.is_empty():
        return mentions

    relatives = _relatives(set(candidates["abnormality"]), lexicon)
    names = set(relatives["relative"])
    earlier = read_mentions(catalogue, dated, origin, names, ["present", "uncertain", "absent"])
    earlier = earlier.select("status", previous="study", relative="abnormality", was=_side())
    told = candidates.join(relatives, on="abnormality").join(earlier, on=["previous", "relative"])
    told = told.filter((pl.col("side") != pl.col("was")).fill_null(False).not_())
    had, denied = told.filter(pl.col("status") != "absent"), told.filter("above", status="absent")

    # Silence means absence only in a study that was read in full.
    whole = {"text": ~has_unread(), "annotations": sa.true(), "labels": sa.false()}[origin]
    silent = read_keys(catalogue, dated & has_origin(origin) & whole)
    unsure = candidates.filter(~pl.col("previous").is_in(silent.implode()))
    unsure = unsure.join(denied, on=[*_MENTION, "previous"], how="anti")
    new = candidates.select(_MENTION).unique()
    new = new.join(had, on=_MENTION, how="anti").join(unsure, on=_MENTION, how="anti")

    marked = mentions.join(new.with_columns(add=pl.lit([NEW])), on=_MENTION, how="left")
    attributes = pl.col("attributes").list.set_union(pl.col("add").fill_null([])).list.sort()
    return marked.with_columns(attributes).drop("add").sort(_MENTION)


def _side() -> pl.Expr:
    """Left or right, or null for both or neither."""
    left, right = has_any(["left", "bilateral"]), has_any(["right", "bilateral"])
    return pl.when(left & ~right).then(pl.lit("left")).when(right & ~left).then(pl.lit("right"))


def _previous(dated: pl.DataFrame) -> pl.DataFrame:
    """Each `study` with each `previous` one: those of the patient's latest earlier date."""
    visits = dated.select("patient", "date").unique().sort("date")
    visits = visits.with_columns(before=pl.col("date").shift().over("patient"))
    earlier = dated.select("patient", before="date", previous="study")
    pairs = dated.join(visits, on=["patient", "date"]).join(earlier, on=["patient", "before"])
    return pairs.select("study", "previous")


def _relatives(names: set[str], lexicon: Lexicon) -> pl.DataFrame:
    """Each abnormality with itself, its subtypes, and the kinds that lie `above` it."""
    pairs = set()
    for name, *kinds in lexicon.kinds.values():
        pairs |= {(name, kind, True) for kind in (name, *kinds) if name in names}
        pairs |= {(kind, name, False) for kind in kinds if kind in names}
    schema = {"abnormality": pl.String, "relative": pl.String, "above": pl.Boolean}
    return pl.DataFrame(sorted(pairs), schema, orient="row")
