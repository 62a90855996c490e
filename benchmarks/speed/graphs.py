"""Building, exploring, curating and exporting graphs, on SQLite and the embedded store."""

from benchmarks.speed.bench import Bench, Desk
from benchmarks.speed.cost import python
from benchmarks.speed.inputs import MIMIC, TENTH
from benchmarks.speed.text import uncached
from benchmarks.speed.yardsticks import FETCH_FINDINGS, PARSE_OWL, medspacy

BUILD = "atag-kg build --dataset mimic --source source"
SNAPSHOT = "`export`, snapshot"
_EFFUSION = "--abnormality 'pleural effusion'"
_CYPHER = "MATCH (a:Abnormality)-[:HAS_ATTRIBUTE]->(b) RETURN a.name, b.name, b.count"

# The work, its arguments, and its call under atag.etl. The curation verbs share one call.
_COMMANDS = (
    ("`stats`", "stats", "comparison: graph_stats()"),
    ("`show`", "show", "viewing: str(show())"),
    ("`query`", f"query '{_CYPHER}'", f"viewing: query('{_CYPHER}')"),
    ("`explain`", f"explain {_EFFUSION}", "explanation: explain(None, 'pleural effusion')"),
    (
        "`cohort`",
        "cohort --with 'left effusion' --without pneumothorax",
        "cohort: find_cohort(None, ['left effusion'], ['pneumothorax'])",
    ),
    ("`export`, JSON", "export --graph {name}", "exports: export_graph('{name}')"),
    (
        "`export`, Turtle",
        "export --graph {name} --format turtle",
        "exports: export_graph('{name}', 'turtle')",
    ),
    ("`snapshots`", "snapshots", "snapshot_index: list_snapshots()"),
    ("`diff`", "diff snapshot {name}", "comparison: diff_graphs('snapshot', '{name}')"),
    ("`curate queue`", "curate queue", "curation: review_queue()"),
    (
        "`curate reject`",
        "curate reject --abnormality opacity --why timing",
        "curation: decide('reject', None, 'opacity', why='timing')",
    ),
    ("`curate log`", "curate log", "curation: curation_log()"),
    ("`load`", "load", "serving: load_store()"),
    (
        "`saved-queries`",
        "saved-queries --out saved",
        "serving: export_browser_files(Path('saved'))",
    ),
    (
        "`remove-patient`",
        "remove-patient --dataset {name} {patient}",
        "removal: remove_patient('{name}', '{patient}')",
    ),
)


def build(bench: Bench) -> None:
    if "small" in bench.sizes:
        built_iu(bench)
    if "large" in bench.sizes:
        desk = _built_mimic(bench)
        first = {"the first build": desk.spent["`build`"]}
        call = "atag.etl.build: build('mimic', 'source')"
        desk.time("`build`, the same source again", BUILD, call, beside=first)
        desk = bench.desk(f"{TENTH:,} reports", source=bench.inputs.stand_in(TENTH))
        command = uncached(*BUILD.split()[1:])
        desk.time("`build`, no cache, one process", command, beside=medspacy(bench, TENTH))


def graph(bench: Bench) -> None:
    for size in bench.sizes:
        desk = built_iu(bench) if size == "small" else _built_mimic(bench)
        name, patient = ("iu", "CXR2") if size == "small" else ("mimic", "10000000")
        floor = {"sqlite3": desk.cost(python(FETCH_FINDINGS), repeats=3).cpu}
        for work, arguments, call in _COMMANDS:
            texts = (f"atag-kg {arguments}", f"atag.etl.{call}")
            filled = (text.format(name=name, patient=patient) for text in texts)
            desk.time(work, *filled, beside=floor)


def built_iu(bench: Bench) -> Desk:
    if "iu" not in bench.built:
        desk = bench.desk("IU", iu=bench.inputs.real("data/iu"), radlex=bench.inputs.radlex)
        desk.time(
            "`build`, with RadLex",
            "atag-kg build --dataset iu --source iu --radlex radlex.gz",
            "atag.etl.build: build('iu', 'iu', 'radlex.gz')",
            beside={"owlready2": desk.cost(python(PARSE_OWL, "radlex.gz")).cpu},
        )
        _snapshot(desk, "iu", {"sqlite3": desk.cost(python(FETCH_FINDINGS), repeats=3).cpu})
        bench.built["iu"] = desk
    return bench.built["iu"]


def build_stand_in(desk: Desk, reports: int, tenth: Desk | None) -> None:
    """Build and take a snapshot, beside the same work on a tenth of the reports."""

    def growth(work: str) -> dict[str, float]:
        return {"a tenth": tenth.spent[work]} if tenth else {}

    beside = medspacy(desk.bench, reports) | growth("`build`")
    desk.time("`build`", BUILD, "atag.etl.build: build('mimic', 'source')", beside=beside)
    _snapshot(desk, "mimic", growth(SNAPSHOT))


def _built_mimic(bench: Bench) -> Desk:
    if "mimic" not in bench.built:
        tenth = None
        for reports in (TENTH, MIMIC):
            desk = bench.desk(f"{reports:,} reports", source=bench.inputs.stand_in(reports))
            build_stand_in(desk, reports, tenth)
            tenth = desk
        bench.built["mimic"] = desk
    return bench.built["mimic"]


def _snapshot(desk: Desk, name: str, beside: dict[str, float]) -> None:
    desk.time(
        SNAPSHOT,
        f"atag-kg export --graph {name} --format snapshot --out snapshot",
        f"atag.etl.snapshots: export_snapshot('{name}', out='snapshot')",
        beside=beside,
    )
