"""Reading reports without building anything: findings, labels, and what nothing matched."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from atag.console import logger
from atag.errors import redact_id

if TYPE_CHECKING:
    from atag.etl.labelling import ReportFile

app = typer.Typer()

_NAMED = 10  # ids in a message

File = Annotated[
    Path, typer.Argument(help="CSV, TSV, XLSX, JSON Lines, a text file, or a folder or archive.")
]
LexiconFile = Annotated[Path | None, typer.Option(help="Your own terms: term,concept,kind.")]
RadLex = Annotated[Path | None, typer.Option(help="RadLex's OWL file, to widen the vocabulary.")]
RadGraph = Annotated[Path | None, typer.Option(help="RadGraph JSON, for status and links.")]
IdColumn = Annotated[str | None, typer.Option(help="A table's column of ids, if not `id`.")]
TextColumn = Annotated[str | None, typer.Option(help="A table's column of text, if not `text`.")]
Header = Annotated[
    bool, typer.Option(help="Without one, a row is a report, or an id and a report.")
]
JoinRows = Annotated[
    bool, typer.Option("--join-rows", help="Read rows that share an id as addenda.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes; by default one per core.")]


def _finish(reports: "ReportFile") -> None:
    if ids := reports.unusable:
        named = ", ".join(map(redact_id, ids[:_NAMED])) + ", ..." * (len(ids) > _NAMED)
        logger.warning(
            f"Reports with no usable text in English, and so no labels: {len(ids):,} ({named})."
        )
    for omission in reports.omitted:
        logger.warning(f"Left out report {redact_id(omission.id)!r}: {omission.reason}.")
    if reports.omitted:
        raise typer.Exit(3)


@app.command()
def extract(
    file: File,
    lexicon: LexiconFile = None,
    radlex: RadLex = None,
    radgraph: RadGraph = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    header: Header = True,
    join_rows: JoinRows = False,
    workers: Workers = None,
    html: Annotated[
        Path | None, typer.Option(help="Write instead a page with the findings highlighted.")
    ] = None,
) -> None:
    """Print each report's findings and CheXpert labels as JSON Lines."""
    from atag.etl.labelling import ReportFile, write_findings

    reports = ReportFile(file, lexicon, radlex, id_column, text_column, header, join_rows)
    labelled = reports.labelled(radgraph, workers)
    if html:
        from atag.etl.highlights import write_highlights

        logger.info(f"{html} shows the first {write_highlights(html, labelled):,} reports.")
    else:
        write_findings(sys.stdout.buffer, labelled)
    _finish(reports)


@app.command()
def label(
    file: File,
    lexicon: LexiconFile = None,
    radlex: RadLex = None,
    radgraph: RadGraph = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    header: Header = True,
    join_rows: JoinRows = False,
    workers: Workers = None,
    with_text: Annotated[
        bool, typer.Option("--with-text", help="Put the report under Reports, in place of its id.")
    ] = False,
) -> None:
    """Print the 14 CheXpert labels as CSV, in the labeler's columns and encoding."""
    from atag.etl.labelling import ReportFile, write_labels

    reports = ReportFile(file, lexicon, radlex, id_column, text_column, header, join_rows)
    write_labels(sys.stdout, reports.labelled(radgraph, workers), text=with_text)
    _finish(reports)


@app.command()
def unmatched(
    file: File,
    lexicon: LexiconFile = None,
    radlex: RadLex = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    header: Header = True,
    join_rows: JoinRows = False,
    top: Annotated[int, typer.Option(min=1, help="How many phrases to list.")] = 50,
    min_reports: Annotated[int, typer.Option(min=1, help="Reports that a phrase must be in.")] = 2,
) -> None:
    """List the frequent phrases that nothing matched, as candidates for --lexicon."""
    from atag.etl.labelling import ReportFile
    from atag.io.tables import write_rows

    reports = ReportFile(file, lexicon, radlex, id_column, text_column, header, join_rows)
    write_rows(sys.stdout, ["phrase", "reports"], reports.unmatched(top, min_reports))
    _finish(reports)
