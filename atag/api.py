"""The calls of `import atag` that take whatever is at hand, and answer with a frame or a graph."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import polars as pl

from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.etl.labelling import LabelledReport, ReportFile
from atag.extract.chexpert import LABELS
from atag.io import tables
from atag.workspace import Workspace, WorkspaceLike

if TYPE_CHECKING:
    from atag.kg.graph import Graph

Texts = str | Iterable[str | None] | Mapping[str, str] | PathLike[str] | tables.Frame
"""One report, several, reports by id, a file or folder of them, or a frame."""

_FILE_SUFFIXES = (*tables.SUFFIXES, ".txt", ".zip", ".tar", ".tgz", ".gz", ".xz")
_LABEL_COLUMNS = pl.Schema(
    {
        "id": pl.String(),
        **dict.fromkeys(LABELS, pl.Int8()),
        "unread": pl.Int64(),
        "skipped": pl.String(),
    }
)
_FINDING_COLUMNS = pl.Schema(
    {
        "id": pl.String(),
        "abnormality": pl.String(),
        "concept": pl.String(),
        "status": pl.String(),
        "attributes": pl.List(pl.String),
        "start": pl.Int64(),
        "end": pl.Int64(),
        "size_mm": pl.Float64(),
        "tip": pl.String(),
        "malpositioned": pl.Boolean(),
    }
)


def label(
    texts: Texts,
    *,
    id_column: str | None = None,
    text_column: str | None = None,
    lexicon: Path | str | None = None,
    radlex: Path | str | None = None,
) -> pl.DataFrame:
    """The 14 CheXpert labels of chest X-ray reports.

    Args:
        texts: A report; a list or Series of them; a dict of them by id; a pandas or Polars frame
            with `id` and `text` (or `findings` and `impression`); or the path of a file or folder.
        id_column: The frame's or file's column of ids. Without one, rows are numbered from 1.
        text_column: Its column of reports.
        lexicon: A table of your own terms, with the columns `term,concept,kind`.
        radlex: A RadLex OWL file, whose names widen the lexicon.

    Returns:
        A row for each report, in order: `id`, and the labels as 1 (present), 0 (absent),
        -1 (uncertain) or null (not mentioned). `unread` counts the passages that were not
        understood, which withhold No Finding. `skipped` says why a report has no labels at all.

    >>> label(["Mild cardiomegaly.", "Normal heart size."])["Cardiomegaly"].to_list()
    [1, 0]
    """
    reports = _read(texts, id_column, text_column, lexicon, radlex)
    rows = [(r.id, *r.labels.values(), len(r.unread), r.skipped) for r in reports]
    return pl.DataFrame(rows, _LABEL_COLUMNS, orient="row")


def findings(
    texts: Texts,
    *,
    id_column: str | None = None,
    text_column: str | None = None,
    lexicon: Path | str | None = None,
    radlex: Path | str | None = None,
) -> pl.DataFrame:
    """Every abnormality that reports state, suspect or deny. The arguments are those of `label`.

    Returns:
        A row for each finding: the report's `id`, `abnormality`, `concept`, `status` (present,
        absent or uncertain), `attributes`, the span of its words as `start` and `end`, `size_mm`,
        and for a device `tip` and `malpositioned`.

    >>> findings("Small left effusion. No pneumothorax.")["abnormality", "status"].rows()
    [('pleural effusion', 'present'), ('pneumothorax', 'absent')]
    """
    rows = [
        (
            *(report.id, found.abnormality, found.concept, found.status),
            [attribute.name for attribute in found.attributes],
            *(found.start, found.end, found.size_mm, found.tip, found.malpositioned),
        )
        for report in _read(texts, id_column, text_column, lexicon, radlex)
        for found in report.findings
    ]
    return pl.DataFrame(rows, _FINDING_COLUMNS, orient="row")


def load_graph(
    name: Path | str | None = None, *, min_count: int | None = None, workspace: WorkspaceLike = None
) -> "Graph":
    """A graph of abnormalities and their attributes, with every curation decision applied.

    Args:
        name: A dataset, `shared`, `union` or `zhang`; or the path of an exported graph, a snapshot
            or a run. It may be left out if the workspace has one dataset.
        min_count: Another threshold than the one that the dataset was built with.
        workspace: The workspace's folder. The default is `ATAG_HOME`, or `./atag-workspace`.

    Example:
        graph = atag.load_graph("iu")
        graph.names, graph.edge_index, graph.to_networkx()
    """
    from atag.etl.catalogue.derivation import Derivation
    from atag.etl.graph_sources import find_graph
    from atag.etl.graphs import current_catalogue

    with current_catalogue(Workspace(workspace)) as catalogue:
        derivation = Derivation(catalogue)
        return find_graph(str(name or derivation.dataset(None).name), derivation, min_count)


def cohort(
    dataset: str | None = None,
    having: str | Sequence[str] = (),
    lacking: str | Sequence[str] = (),
    *,
    since: date | str | None = None,
    until: date | str | None = None,
    uncertain: Literal["neither", "present", "absent"] = "neither",
    exact: bool = False,
    origin: Literal["text", "annotations", "labels"] | None = None,
    sentences: bool = False,
    workspace: WorkspaceLike = None,
) -> pl.DataFrame:
    """The studies of a dataset that have some findings and lack others.

    Args:
        dataset: Its name, which may be left out if the workspace has one.
        having: A phrase such as "moderate or large left effusion", or several that must all hold.
        lacking: Phrases of which none may hold.
        since: The first study date to include, such as "2024-01-31".
        until: The last.
        uncertain: What a finding that is only suspected counts as.
        exact: Count no subtypes, nor bilateral as left or right.
        origin: Which findings to search. The default is those that shape the graph.
        sentences: Add the sentences that matched.
        workspace: The workspace's folder. The default is `ATAG_HOME`, or `./atag-workspace`.

    Returns:
        A row for each study: `id`, `patient`, `split` and the `findings` that matched.

    Example:
        atag.cohort("iu", having="left effusion", lacking="pneumothorax")
    """
    from atag.etl.cohort import find_cohort

    found = find_cohort(
        dataset,
        having,
        lacking,
        since=since,
        until=until,
        uncertain=uncertain,
        exact=exact,
        origin=origin,
        sentences=sentences,
        workspace=Workspace(workspace),
    )
    for warning in found.warnings():
        logger.warning(warning)
    return found.studies


def _read(
    texts: Texts,
    id_column: str | None,
    text_column: str | None,
    lexicon: Path | str | None,
    radlex: Path | str | None,
) -> Iterator[LabelledReport]:
    source = _as_table(texts)
    reports = ReportFile(source, lexicon, radlex, id_column, text_column)
    yield from reports.labelled()
    for warning in reports.warnings():
        logger.warning(warning)
    for omission in reports.omitted:
        fault = f"Report {redact_id(omission.id)!r} is left out: {omission.reason}."
        if tables.is_frame(source):  # whose rows the result must match
            raise AtagError(f"{fault} Remove it, and try again.")
        logger.warning(fault)


def _as_table(texts: Any) -> tables.Table:
    if isinstance(texts, PathLike) or (isinstance(texts, str) and _names_a_file(texts)):
        return Path(texts)
    if tables.is_frame(texts):
        return cast(tables.Frame, texts)
    if isinstance(texts, Mapping) or getattr(getattr(texts, "index", None), "name", None):
        items = texts.items()  # a dict, or a pandas Series with a named index
    else:
        items = enumerate([texts] if isinstance(texts, str) else texts, start=1)
    rows = [(str(id), _text(value)) for id, value in items]
    return pl.DataFrame(rows, {"id": pl.String, "text": pl.String}, orient="row")


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    if str(value) not in ("None", "nan", "<NA>"):  # pandas has three marks for a missing value
        raise AtagError(f"A report must be a string, not {type(value).__name__}.")
    return None


def _names_a_file(text: str) -> bool:
    """No report is one line that ends in a table's suffix, or is the path of a folder."""
    is_folder = "/" in text and os.path.isdir(text)  # noqa: PTH112 (Path raises on a long text)
    return is_folder or ("\n" not in text and text.lower().endswith(_FILE_SUFFIXES))
