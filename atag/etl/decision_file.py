"""The curation log as CSV, for version control and for carrying to another workspace."""

import hashlib
import re
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import astuple, replace

from atag.errors import AtagError
from atag.etl.catalogue.decisions import append_decision, read_log
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.validation import validated
from atag.etl.curation import curation_log
from atag.etl.graphs import current_catalogue
from atag.io.tables import read_numbered_rows, write_rows
from atag.kg.curation import Decision, undone
from atag.workspace import WorkspaceLike

_REQUIRED = ("graph", "verb", "abnormality", "why")
_OPTIONAL = ("id", "attribute", "other", "who", "made_at")
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")  # which `write_rows` put there


def export_decisions(
    stream: IO[str], graph: str | None = None, workspace: WorkspaceLike = None
) -> None:
    """Write the log, undos included. New decisions only ever add lines at its end."""
    write_rows(stream, Decision.__struct_fields__, map(astuple, curation_log(graph, workspace)))


def apply_decisions(
    path: Path | str, graph: str | None = None, workspace: WorkspaceLike = None
) -> list[Decision]:
    """Record the file's decisions that the log lacks, all or none, and return them.

    With `graph`, the rows about other graphs are skipped.
    """
    rows = {
        number: _decision(row)
        for number, row in read_numbered_rows(Path(path), _REQUIRED, _OPTIONAL, only=True)
        if graph in (None, row["graph"])
    }
    history = undone(rows.values())
    with current_catalogue(workspace, write=True) as catalogue:
        derivation = Derivation(catalogue)
        if graph:
            derivation.sources(graph)
        log = {decision.id: decision for decision in read_log(catalogue)}
        added = []
        for number, decision in rows.items():
            try:
                if decision.id in log:
                    _check_unchanged(decision, log[decision.id], derivation)
                    continue
                if decision.id not in history:  # what was undone need make no sense today
                    decision = validated(decision, list(log.values()), derivation)
            except AtagError as error:
                raise AtagError(f"{path}, row {number}: {error} Nothing was applied.") from None
            append_decision(catalogue, decision)
            log[decision.id] = decision
            added.append(decision)
    return added


def _decision(row: dict[str, str]) -> Decision:
    """A row without an id gets one from its content, so that applying it twice changes nothing."""
    row = {name: _FORMULA_GUARD.sub("", cell) for name, cell in row.items()}
    row["verb"] = row["verb"].lower()
    content = msgspec.json.encode([row[name] for name in (*_REQUIRED, "attribute", "other")])
    row["id"] = row["id"] or f"d{hashlib.sha256(content).hexdigest()[:10]}"
    given = {name: cell for name, cell in row.items() if cell or name in _REQUIRED}
    return Decision(**given)  # type: ignore[arg-type]


def _check_unchanged(decision: Decision, recorded: Decision, derivation: Derivation) -> None:
    def meaning(one: Decision) -> tuple[str, ...]:
        return one.graph, one.verb, one.abnormality, one.attribute, one.other

    if meaning(decision) == meaning(recorded):
        return
    typed = replace(decision, made_at=recorded.made_at)  # it may use synonyms
    if meaning(validated(typed, read_log(derivation.catalogue), derivation)) != meaning(recorded):
        raise AtagError(
            f"Decision {decision.id} is recorded as `{recorded}`, and a record cannot change. "
            "Restore the row; add an undo and a new row without an id."
        )
