"""Whether IU's reports give the same findings in each form that hospital systems export.

    ATAG_TEST_DATA=... python benchmarks/export_formats.py

Each report is wrapped at 70 characters, written in each form, and compared with its plain text.
"""

import os
import textwrap
from html import escape

import polars as pl

from atag.etl.labelling import LabelledReport, ReportFile
from atag.etl.readers.layouts import read_source
from atag.etl.readers.source import Source
from atag.etl.readers.study import Study

FORMS = {
    "HL7 escapes": lambda lines: "\\.br\\".join(line.replace("&", "\\T\\") for line in lines),
    "HL7 repeats": "~".join,
    "escaped line ends": "\\n".join,
    "HTML with <br>": lambda lines: "<br>".join(map(escape, lines)),
    "HTML with <p>": lambda lines: "".join(f"<p>{escape(line)}</p>" for line in lines),
    "RTF": lambda lines: "{\\rtf1\\ansi " + "\\par\n".join(lines) + "}",
}


def wrapped(study: Study) -> list[str]:
    paragraphs = f"INDICATION: {study.indication}\n\n{study.text}".split("\n")
    lines = (textwrap.wrap(each, 70, break_on_hyphens=False) or [""] for each in paragraphs)
    return [line for paragraph in lines for line in paragraph]


def read(rows: list[tuple[str, str]], *, join_rows: bool = False) -> list[LabelledReport]:
    frame = pl.DataFrame(rows, ["id", "text"], orient="row")
    return list(ReportFile(frame, join_rows=join_rows).labelled())


def agrees(report: LabelledReport, plain: LabelledReport) -> bool:
    """The same labels and findings, and spans that begin and end with the same words."""
    if report.labels != plain.labels or len(report.findings) != len(plain.findings):
        return False
    for found, expected in zip(report.findings, plain.findings, strict=True):
        span = report.text[found.start : found.end]
        words = plain.text[expected.start : expected.end].split()
        if not (span.startswith(words[0]) and span.endswith(words[-1])) or any(
            getattr(found, name) != getattr(expected, name)
            for name in ("concept", "status", "attributes")
        ):
            return False
    return True


def main() -> None:
    studies = read_source(Source(path=f"{os.environ['ATAG_TEST_DATA']}/data/iu", layout="iu"))
    reports = {each.id: wrapped(each) for each in studies if isinstance(each, Study) and each.text}
    plain = read([(name, "\n".join(lines)) for name, lines in reports.items()])
    results = {
        form: read([(name, write(lines)) for name, lines in reports.items()])
        for form, write in FORMS.items()
    }
    rows = [(name, line) for name, lines in reports.items() for line in lines]
    results["a row for each line"] = read(rows, join_rows=True)
    for form, found in results.items():
        print(f"{form}: {sum(map(agrees, found, plain)):,} of {len(plain):,} agree")


if __name__ == "__main__":
    main()
