"""Training and scoring one cell."""

from dataclasses import replace
from pathlib import Path

from atag import evaluation, training
from atag.errors import AtagError
from atag.experiment.code_version import SCORING, code_version
from atag.experiment.design import Design
from atag.experiment.grid import Cell
from atag.experiment.records import CellFacts, Entry, Record
from atag.experiment.rows import digest
from atag.experiment.sources import Sources
from atag.io.atomic import atomic_path, sha256
from atag.metrics.nlg.meteor import meteor_command
from atag.metrics.settings import Settings
from atag.snapshot import read_graph


def scoring_settings(design: Design) -> tuple[Settings, list[str]]:
    """The file's, with METEOR if a column needs it; and a remark if that cannot be had."""
    settings = design.settings()
    if any(column.startswith("bertscore") for column in design.columns):
        settings = replace(settings, metrics=[*settings.metrics, "bertscore"])
    if "meteor" in (*design.columns, *settings.metrics):
        others = [metric for metric in settings.metrics if metric != "meteor"]
        try:
            meteor_command()
        except AtagError as error:
            return replace(settings, metrics=others), [f"METEOR is left out. {error}"]
        settings = replace(settings, metrics=[*others, "meteor"])
    return settings, []


def scoring_key(settings: Settings, split: str) -> str:
    """It covers the files that the settings name: a lexicon, and plug-ins."""
    plugins = (Path(metric.rpartition(":")[0]) for metric in settings.metrics if ".py:" in metric)
    files = [sha256(path) for path in (settings.lexicon, *plugins) if path]
    return digest(replace(settings, lexicon=None), split, files, code_version(SCORING))


def run_cell(
    cell: Cell, entry: Entry, settings: Settings, split: str, sources: Sources, out: Path
) -> None:
    """Resume wherever the cell stopped. The file of draws, written last, marks it done."""
    from atag.model.run import MANIFEST, RunManifest  # brings in torch

    run, snapshot = out / entry.folder / "run", sources.snapshot(cell.data)
    images, workspace = sources.images, sources.workspace
    if not ((run / MANIFEST).exists() and RunManifest.read(run).files):
        training.train(
            snapshot=snapshot, out=run, config=cell.config, images=images, workspace=workspace
        )
    card = evaluation.evaluate(
        run, settings, split=split, snapshot=snapshot, images=images, workspace=workspace
    )
    with atomic_path(entry.scores(out), overwrite=True, private=False) as draft:
        draft.write_text(card.render("json") + "\n", encoding="utf-8")

    graph = read_graph(run)
    facts = CellFacts(
        seconds=sum(RunManifest.read(run).seconds.values()),
        abnormalities=len(graph.names),
        attributes=len(graph.pairs),
        studies=len(card.ids)
        or card.systems[0].values.get("classification.abnormalities.studies", 0),
        test_set=digest(card.ids, card.references.texts) if card.ids else digest(cell.data, split),
        signature=card.signature,
        labels={
            "classification.abnormalities": digest(graph.names),
            "classification.attributes": digest(graph.pairs),
            "stages": digest(graph.names),
        },
    )
    Record.of(card, facts).save(entry.draws(out))
