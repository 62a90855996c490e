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

File = Annotated[
    Path,
    typer.Argument(
        help="The reports: CSV, TSV, XLSX, JSON Lines, Parquet, HL7, HTML, RTF or plain text, or a "
        "folder or archive of such files."
    ),
]
LexiconFile = Annotated[
    Path | None, typer.Option(help="Add your own terms, from a table of term,concept,kind.")
]
RadLex = Annotated[Path | None, typer.Option(help="Widen the vocabulary with RadLex's OWL file.")]
RadGraph = Annotated[
    Path | None, typer.Option(help="Take status and attributes from this RadGraph JSON file.")
]
IdColumn = Annotated[str | None, typer.Option(help="Take ids from this column, and not from `id`.")]
TextColumn = Annotated[
    str | None, typer.Option(help="Read the reports from these columns alone: a,b.")
]
Header = Annotated[
    bool,
    typer.Option(
        help="With --no-header, each row of the table is a report, or an id and a report."
    ),
]
JoinRows = Annotated[
    bool,
    typer.Option(
        "--join-rows", help="Join rows that share an id: a report's lines, or its addenda."
    ),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Use this many processes. The default is one per core.")
]


def _finish(reports: "ReportFile") -> None:
    for line in reports.warnings():
        logger.warning(line)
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
        Path | None, typer.Option(help="Write a page with the findings highlighted, and no JSON.")
    ] = None,
    with_text: Annotated[
        bool, typer.Option("--with-text", help="Add each report's text, which the spans index.")
    ] = False,
) -> None:
    """Print each report's findings as JSON Lines.

    A line also has the 14 CheXpert labels, any recommendations, and the text that was not read.
    """
    from atag.etl.labelling import ReportFile, write_findings

    reports = ReportFile(file, lexicon, radlex, id_column, text_column, header, join_rows)
    labelled = reports.labelled(radgraph, workers, plain=bool(html))
    if html:
        from atag.etl.highlights import write_highlights

        logger.info(f"Wrote {html}, with {write_highlights(html, labelled):,} reports.")
    else:
        write_findings(sys.stdout.buffer, labelled, text=with_text)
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
    """Print the 14 CheXpert labels as CSV.

    The columns and their encoding are those of the CheXpert labeler.
    """
    from atag.etl.labelling import ReportFile, write_labels

    reports = ReportFile(file, lexicon, radlex, id_column, text_column, header, join_rows)
    write_labels(
        sys.stdout, reports.labelled(radgraph, workers, plain=not with_text), text=with_text
    )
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
    top: Annotated[int, typer.Option(min=1, help="List this many phrases.")] = 50,
    min_reports: Annotated[
        int, typer.Option(min=1, help="List only phrases that this many reports have.")
    ] = 2,
) -> None:
    """List frequent phrases that nothing matched.

    They are candidates for a --lexicon file.
    """
    from atag.etl.labelling import ReportFile
    from atag.io.tables import write_rows

    reports = ReportFile(file, lexicon, radlex, id_column, text_column, header, join_rows)
    write_rows(sys.stdout, ["phrase", "reports"], reports.unmatched(top, min_reports))
    _finish(reports)
