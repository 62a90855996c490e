"""Reports from any classifier's probabilities, and a check of any text against its plan."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl
import torch

from atag.certainty import WORDINGS, Wording
from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.etl.readers.columns import MAIN_TEXT
from atag.etl.readers.reports import read_reports
from atag.etl.readers.source import Source
from atag.etl.readers.study import Report
from atag.extract.extractor import Extractor
from atag.io.archives import File
from atag.io.encoding import open_text
from atag.io.ids import UniqueIds, name_ids, place
from atag.io.tables import Table, location, read_header
from atag.kg.graph import Node
from atag.kg.ontology.lexicon import Lexicon
from atag.model.planned.checking import PlanChecker
from atag.model.planned.composer import Composer
from atag.model.planned.plan import Planner, Probabilities
from atag.model.planned.relations import Relations
from atag.model.planned.report_plan import ReportPlan
from atag.model.planned.study_table import StudyTable, read_labels, read_probabilities
from atag.model.planned.thresholds import MIN_CASES, Answers
from atag.model.planned.writer import PlannedWriter
from atag.model.run import Run
from atag.model.sensitivity import STEPS, Sensitivity, step_named
from atag.types import SECTIONS, VIEWS

Value = TypeVar("Value")

_PROBLEM_COLUMNS = pl.Schema(
    {"id": pl.String, "kind": pl.String, "abnormality": pl.String, "sentence": pl.String}
)
_TEXT_COLUMNS = ("generated", "report")


class StudyPlan(msgspec.Struct, frozen=True):
    """One line of a file of plans."""

    id: str
    plan: ReportPlan


def plan_reports(
    probabilities: Table,
    *,
    labels: Table | None = None,
    held_out: Table | None = None,
    run: Path | str | None = None,
    sensitivity: Sensitivity = "balanced",
    id_column: str | None = None,
) -> dict[str, ReportPlan]:
    """What each study's report is to say, by id. The arguments are those of `write`.

    >>> table = pl.DataFrame({"id": ["a"], "Effusion": [0.9]})
    >>> [(f.name, f.certainty) for f in plan_reports(table)["a"].findings]
    [('pleural effusion', 'probable')]
    """
    return _plans(probabilities, labels, held_out, _lexicon(run), sensitivity, id_column)


def write(
    probabilities: Table,
    *,
    labels: Table | None = None,
    held_out: Table | None = None,
    run: Path | str | None = None,
    sensitivity: Sensitivity = "balanced",
    wording: Wording = "calibrated",
    id_column: str | None = None,
) -> pl.DataFrame:
    """A report for each row of `probabilities`, which has an id and a column for each finding.

    `labels` has the truth for studies that the classifier did not learn from, whose probabilities
    are in `held_out`, or else in `probabilities`. They set the thresholds. Without them, nothing
    is denied or stated flatly. `run` lends its lexicon, and the sentences that it has learned.

    >>> write(pl.DataFrame({"id": ["a"], "Effusion": [0.9]}))["findings_text"].item()
    'There is probably a pleural effusion.'
    """
    if wording not in WORDINGS:
        raise AtagError(f"The wording is one of: {', '.join(WORDINGS)}.")
    model = Run.load(run).model if run else None
    lexicon = model.lexicon if model else Lexicon.builtin()
    writer = model.writer if model and isinstance(model.writer, PlannedWriter) else None
    if wording == "plain" and not writer:
        raise AtagError("The plain wording needs the sentences of a run of the preset `planned`.")
    plans = _plans(probabilities, labels, held_out, lexicon, sensitivity, id_column)
    reports = writer.word([*plans.values()]) if writer else [[] for _ in plans]
    if wording != "plain":
        composer = Composer(Relations(lexicon), Extractor(lexicon))
        composed = map(composer.compose, plans.values(), reports)
        reports = [[(each.section, each.text) for each in report] for report in composed]
    sections = {
        f"{name}_text": [" ".join(text for part, text in r if part == name) for r in reports]
        for name in SECTIONS
    }
    whole = [" ".join(text for _, text in report) for report in reports]
    return pl.DataFrame({"id": list(plans), "report": whole, **sections})


def check_reports(
    reports: Table | Mapping[Any, str],
    plans: Mapping[Any, ReportPlan] | Path | str,
    *,
    run: Path | str | None = None,
) -> pl.DataFrame:
    """A row for each way in which a report departs from its plan, so none if all keep to theirs.

    `reports` has `id` and `text` (or `generated`), or maps ids to texts. `plans` comes from
    `plan_reports`, or is the file that `atag write --plan` wrote. `run` lends its lexicon.

    >>> check_reports({"a": "No pneumothorax."}, {"a": ReportPlan()})["kind"].to_list()
    ['unsafe denial']
    """
    plans = _by_id(plans) if isinstance(plans, Mapping) else _read_plans(Path(plans))
    texts = _by_id(reports) if isinstance(reports, Mapping) else _read_texts(reports)
    if unplanned := [study for study in texts if study not in plans]:
        raise AtagError(f"These reports have no plan: {name_ids(unplanned)}. Match their ids.")
    if unwritten := [study for study in plans if study not in texts]:
        logger.warning(f"These plans have no report to check: {name_ids(unwritten)}.")
    lexicon = _lexicon(run)
    checker = PlanChecker(Relations(lexicon), Extractor(lexicon))
    rows = [
        (study, p.kind, p.abnormality, None if p.start is None else text[p.start : p.end])
        for study, text in texts.items()
        for p in checker.check(text or "", plans[study])
    ]
    return pl.DataFrame(rows, _PROBLEM_COLUMNS, orient="row")


def _by_id(values: Mapping[Any, Value]) -> dict[str, Value]:
    """Ids are text, as in every table, though a frame's may be numbers."""
    return {str(study): value for study, value in values.items()}


def _lexicon(run: Path | str | None) -> Lexicon:
    return Run.load(run).model.lexicon if run else Lexicon.builtin()


def _plans(
    probabilities: Table,
    labels: Table | None,
    held_out: Table | None,
    lexicon: Lexicon,
    sensitivity: Sensitivity,
    id_column: str | None,
) -> dict[str, ReportPlan]:
    factor = STEPS[step_named(sensitivity)]
    if held_out is not None and labels is None:
        raise AtagError("Held-out probabilities set no threshold by themselves. Give their labels.")
    studies = read_probabilities(probabilities, lexicon, id_column)
    planner = Planner(graph := studies.graph(lexicon), lexicon)
    nodes = [*map(Node, graph.names)]
    if labels is None:
        logger.info(
            "Without labels to measure the classifier by, nothing is denied or stated flatly. "
            f"A denial needs {MIN_CASES} true cases."
        )
    else:
        answered = studies if held_out is None else read_probabilities(held_out, lexicon, id_column)
        planner.fit_answers(_answers(answered, read_labels(labels, lexicon, id_column), nodes))
    views = torch.ones(len(studies.ids), len(VIEWS), dtype=torch.bool)
    attributes = studies.matrix([Node(*pair) for pair in graph.pairs]).nan_to_num(0)
    plans = planner.plan(Probabilities(views, studies.matrix(nodes), attributes), factor)
    return dict(zip(studies.ids, plans, strict=True))


def _answers(answered: StudyTable, labels: StudyTable, nodes: list[Node]) -> Answers:
    rows = {study: row for row, study in enumerate(answered.ids)}
    if missing := [study for study in labels.ids if study not in rows]:
        if len(missing) == len(labels.ids):
            raise AtagError(
                f"No labelled study, such as {redact_id(missing[0])!r}, has probabilities. Match "
                "the ids, or give their probabilities as the held-out table."
            )
        logger.warning(f"{len(missing):,} labelled studies have no probabilities, and are skipped.")
    truth = labels.matrix(nodes)[torch.tensor([study in rows for study in labels.ids])]
    probabilities = answered.matrix(nodes)[[rows[study] for study in labels.ids if study in rows]]
    if not (known := ~(truth.isnan() | probabilities.isnan())).any():
        raise AtagError("The labels and the probabilities have no finding in common.")
    return Answers(probabilities.nan_to_num(0), truth == 1, known)


def _read_plans(path: Path) -> dict[str, ReportPlan]:
    plans, ids = {}, UniqueIds("Give each study one plan.")
    with open_text(File.at(path)) as lines:
        for number, line in enumerate(lines, 1):
            try:
                study = msgspec.json.decode(line, type=StudyPlan) if line.strip() else None
            except msgspec.DecodeError as error:
                raise AtagError(
                    f"{place(path, number)} is no plan. Make the file with `atag write --plan`."
                ) from error
            if study:
                plans[ids.add(study.id, path, number)] = study.plan
    return plans


def _read_texts(table: Table) -> dict[str, str]:
    header = [name.lower() for name in read_header(table, (*_TEXT_COLUMNS, *MAIN_TEXT))]
    column = next((name for name in _TEXT_COLUMNS if name in header), "")
    texts = {}
    for report in read_reports(table, Source(path="", layout="table", text_column=column)):
        if isinstance(report, Report):
            texts[report.id] = report.text
        elif report.failed:
            study = redact_id(report.id)
            raise AtagError(f"{location(table)}: report {study!r} is {report.reason}.")
        else:
            texts[report.id] = ""
    return texts
