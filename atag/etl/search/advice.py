"""A criterion about recommendations, such as "CT recommended within 3 months"."""

import re
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from atag.errors import AtagError
from atag.etl.catalogue.queries import read_frame
from atag.etl.catalogue.schema import recommendations, studies
from atag.extract.extractor import Extractor

_CUE = re.compile(r"\b(?:recommend\w*|advi[sc]ed?|suggested|follow[\s-]?up)\b", re.IGNORECASE)
_FILLER = re.compile(r"\b(?:an?|any|the|is|was|for|of|with|chest|imaging)\b", re.IGNORECASE)
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 365 / 12, "year": 365}
_INTERVAL = rf"([\d.]+) ({'|'.join(_DAYS)})"
_WITHIN = re.compile(rf"\bwithin (\d+(?:\.\d+)?) ?({'|'.join(_DAYS)})s?\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Advice:
    """Met by a recommendation of one of the exams, or without any, of whatever kind."""

    exams: frozenset[str]
    within: tuple[float, str] | None

    def __str__(self) -> str:
        exams = f" of {' or '.join(sorted(self.exams))}" if self.exams else ""
        if not self.within:
            return f"a recommendation{exams}"
        number, unit = self.within
        return f"a recommendation{exams} within {number:g} {unit}{'s' * (number != 1)}"

    @property
    def met(self) -> pl.Expr:
        """For the rows of `read_recommendations`. An interval counts by its longer end."""
        met = pl.col("exam").is_in(list(self.exams)) if self.exams else pl.col("study") >= 0
        if not self.within:
            return met
        number, unit = (pl.col("interval").str.extract(_INTERVAL, group) for group in (1, 2))
        days = number.cast(pl.Float64) * unit.replace_strict(_DAYS, return_dtype=pl.Float64)
        return met & (days <= self.within[0] * _DAYS[self.within[1]] + 1e-6)


def read_advice(text: str) -> Advice | None:
    """None if the criterion is not about recommendations."""
    if not _CUE.search(text):
        return None
    within = _WITHIN.search(text)
    rest = _FILLER.sub(" ", _CUE.sub(" ", _WITHIN.sub(" ", text)))
    names = (name.strip() for name in re.split(r"\bor\b|,", rest))
    exams = frozenset(_exam(name, text) for name in names if name)
    return Advice(exams, within and (float(within[1]), within[2].lower()))


def _exam(name: str, text: str) -> str:
    """The extractor's own name for an exam, which must be all that `name` says."""
    extractor = Extractor()
    advice = next(iter(extractor.read(f"Recommend {name[:100]}.").recommendations), None)
    says_more = re.search(r"\b(?:no|not|without|and)\b|\d", name, re.IGNORECASE)
    if advice and advice.exam and not says_more and not extractor.findings(f"{name[:100]}."):
        return advice.exam
    raise AtagError(
        f"{name!r} in {text!r} is not an exam. Write 'follow-up recommended', 'CT recommended' or "
        "'CT or biopsy recommended within 3 months', and give each finding its own --with."
    )


def read_recommendations(catalogue: sa.Connection, among: sa.ColumnElement[bool]) -> pl.DataFrame:
    """A row for each, with a `description` such as "CT recommended in 3 months"."""
    schema = pl.Schema(
        dict.fromkeys(("study", "number", "start", "end"), pl.Int64())
        | dict.fromkeys(("exam", "interval"), pl.String())
    )
    rows = read_frame(catalogue, sa.select(recommendations).join(studies).where(among), schema)
    description = pl.concat_str(
        pl.col("exam").fill_null("follow-up"),
        pl.lit(" recommended"),
        " in " + pl.col("interval"),
        ignore_nulls=True,
    )
    return rows.with_columns(description=description).sort("study", "number")
