"""From a source to the catalogue and the graphs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa
from msgspec import structs

from atag.errors import AtagError
from atag.etl.catalogue.database import LOCK_FILE, SQLITE_FILE, open_catalogue, writer_lock
from atag.etl.catalogue.datasets import (
    Dataset,
    Origin,
    list_datasets,
    ontology_hash,
    write_dataset,
    write_ontology,
)
from atag.etl.catalogue.derivation import check_min_count
from atag.etl.catalogue.findings import mark_labelled
from atag.etl.catalogue.schema import studies
from atag.etl.catalogue.studies import Intake
from atag.etl.graphs import catching_up, refresh_graphs
from atag.etl.ingest.findings import current_lexicon, update_findings
from atag.etl.ingest.left_out import LeftOut
from atag.etl.ingest.options import DateOrder, Reading, Settings, check_new_name, with_defaults
from atag.etl.ingest.split import apply_split_file, assign_splits
from atag.etl.ingest.studies import Confirm, read_into_catalogue, source_to_read
from atag.etl.ingest.summary import BuildSummary, Contents
from atag.etl.readers.source import Layout
from atag.io.atomic import sha256
from atag.io.downloads import Consent, fetched_radlex
from atag.io.tables import Frame
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.radlex import read_radlex
from atag.workspace import Workspace, WorkspaceLike


def build(
    dataset: str,
    source: Path | str | Frame | None = None,
    radlex: Path | str | None = None,
    min_count: int | None = None,
    *,
    add: bool = False,
    amend: bool = False,
    replace: bool = False,
    origin: Origin | None = None,
    all_splits: bool | None = None,
    split: Path | str | None = None,
    seed: int | None = None,
    fold: int | None = None,
    lexicon: Path | str | None = None,
    radgraph: Path | str | None = None,
    layout: Layout | None = None,
    images: Path | str | None = None,
    boxes: Path | str | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    patient_column: str | None = None,
    date_column: str | None = None,
    date_order: DateOrder | None = None,
    join_rows: bool | None = None,
    download: Consent = False,
    confirm: Confirm | None = None,
    workspace: WorkspaceLike = None,
) -> BuildSummary:
    """Read a dataset's reports, extract their findings and load the graphs.

    `source` is a path, or a pandas or Polars frame. The keywords are the options of `atag-kg
    build`, with `origin` for `--from`; None means as in the dataset's last build, or else the
    default. Stored studies are dropped or overwritten only with `replace` or `amend`, or if
    `confirm` agrees to a question that gives the numbers. A build that fails changes nothing.

    Example:
        print(build("ours", "may.csv", min_count=5, patient_column="MRN"))
        print(build("ours", june_frame, add=True))
    """
    workspace = Workspace(workspace)
    reading = Reading(
        source=source,
        add=add,
        amend=amend,
        replace=replace,
        layout=layout,
        images=images,
        boxes=boxes,
        id_column=id_column,
        text_column=text_column,
        patient_column=patient_column,
        date_column=date_column,
        date_order=date_order,
        join_rows=join_rows,
    )
    settings = Settings(
        origin=origin,
        min_count=check_min_count(min_count),
        all_splits=all_splits,
        split=split,
        seed=seed,
        fold=fold,
        lexicon=lexicon,
        radgraph=radgraph,
        radlex=radlex,
    )
    with building_lock(workspace):
        with open_catalogue(workspace, write=True) as catalogue:
            before = _find_or_create(catalogue, dataset, adding=reading.keeps_studies)
            record = settings.applied_to(before)
            if radlex == "official":
                with fetched_radlex(workspace, download) as owl:
                    _store_radlex(catalogue, owl)
            elif radlex is not None:
                _store_radlex(catalogue, Path(radlex).expanduser())

            terms, intake = current_lexicon(catalogue, record), None
            if due := source_to_read(record, reading, settings, download, workspace):
                record, intake = read_into_catalogue(
                    catalogue, record, due, terms, reading, confirm, workspace
                )
            record, extracted = _update(catalogue, before, record, terms, intake)
            contents, left_out = Contents.count(catalogue, record), LeftOut(workspace, dataset)
            rows = left_out.rows(catalogue, record, intake)
        left_out.write(rows)
    with catching_up("The build"):
        nodes = refresh_graphs(workspace)[dataset].abnormalities
    pinned = sum(node.count < record.min_count for node in nodes)
    return BuildSummary(record, contents, intake, extracted, len(nodes), pinned, left_out.path)


def _find_or_create(catalogue: sa.Connection, name: str, *, adding: bool) -> Dataset:
    built = {each.name: each for each in list_datasets(catalogue)}
    if name not in built:
        check_new_name(name, list(built))
        if adding:
            has = f" It has {', '.join(built)}." if built else ""
            raise AtagError(
                f"The workspace has no dataset {name!r} to add to.{has} Check the name, or leave "
                "out --add and --amend to start a new dataset."
            )
        built[name] = Dataset(name=name)
        write_dataset(catalogue, built[name])
    return built[name]


def _update(
    catalogue: sa.Connection,
    before: Dataset,
    record: Dataset,
    lexicon: Lexicon,
    intake: Intake | None,
) -> tuple[Dataset, int]:
    """Bring the splits, the findings and the dataset's record up to date, skipping what is."""
    fresh = intake.new + intake.changed if intake else []
    record = apply_split_file(catalogue, record, has_new=bool(fresh))
    moved = False
    if intake or _split_options(record) != _split_options(before):
        moved = assign_splits(catalogue, record)
    record = _settled(catalogue, record)
    record, extracted = update_findings(catalogue, record, lexicon, fresh)
    deleted = intake and (intake.dropped or intake.withdrawn)
    if extracted or moved or deleted or _differ(record, before):
        mark_labelled(catalogue, record)
        record = structs.replace(record, revision=uuid4().hex)
    if record != before:
        write_dataset(catalogue, record)
    return record, extracted


def _store_radlex(catalogue: sa.Connection, owl: Path) -> None:
    if not owl.is_file():
        raise AtagError(f"There is no file at {owl}. Give --radlex an OWL file, or `official`.")
    if (digest := sha256(owl)) != ontology_hash(catalogue):
        write_ontology(catalogue, read_radlex(owl), digest)


def _settled(catalogue: sa.Connection, dataset: Dataset) -> Dataset:
    columns = (studies.c.key, studies.c.codes, sa.func.nullif(studies.c.text, ""), studies.c.labels)
    counts = sa.select(*map(sa.func.count, columns)).where(studies.c.dataset == dataset.name)
    size, *sizes = catalogue.execute(counts).one()
    best_first: tuple[Origin, ...] = ("annotations", "text", "labels")
    return with_defaults(dataset, studies=size, origins=list(compress(best_first, sizes)))


def _split_options(dataset: Dataset) -> tuple[object, ...]:
    listing = dataset.split_file, dataset.fingerprints.get("--split")
    return dataset.seed, dataset.fold, dataset.resplit, listing


def _differ(one: Dataset, other: Dataset) -> bool:
    """Whether two records differ in more than their notes on where the studies came from."""
    return one != structs.replace(
        other, source=one.source, fingerprints=one.fingerprints, chosen=one.chosen
    )


@contextmanager
def building_lock(workspace: Workspace) -> Iterator[None]:
    """As `writer_lock`, but a first build that fails leaves nothing, unless it downloaded it."""
    home = workspace.home.absolute()
    made = [folder for folder in (home, *home.parents) if not folder.exists()]
    unused = not (home / LOCK_FILE).exists()
    with writer_lock(workspace):
        before = set(home.iterdir())
        try:
            yield
        except BaseException:
            if unused and home / SQLITE_FILE not in before:
                new = set(home.iterdir()) - before
                inner = sorted((each for path in new for each in path.glob("**/")), reverse=True)
                for path in (*home.glob(f"{SQLITE_FILE}*"), *inner, home / LOCK_FILE, *made):
                    with suppress(OSError):  # a folder that is not empty
                        path.rmdir() if path.is_dir() else path.unlink()
            raise
