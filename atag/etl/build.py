"""From a source to the catalogue and the graphs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa
from msgspec.structs import replace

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
from atag.etl.catalogue.findings import mark_labelled
from atag.etl.catalogue.schema import studies
from atag.etl.graphs import catching_up, refresh_graphs
from atag.etl.ingest.findings import update_findings
from atag.etl.ingest.options import Options, check_name, with_defaults
from atag.etl.ingest.split import assign_splits
from atag.etl.ingest.studies import take_in
from atag.etl.ingest.summary import BuildSummary, Contents, left_out_file, write_left_out
from atag.etl.readers.source import Layout
from atag.io.atomic import sha256
from atag.io.downloads import Consent, fetched_radlex
from atag.kg.ontology.radlex import read_radlex
from atag.workspace import Workspace


def build(
    dataset: str,
    source: Path | str | None = None,
    radlex: Path | str | None = None,
    min_count: int | None = None,
    *,
    add: bool = False,
    amend: bool = False,
    origin: Origin | None = None,
    all_splits: bool | None = None,
    split: Path | str | None = None,
    seed: int | None = None,
    fold: int | None = None,
    lexicon: Path | str | None = None,
    radgraph: Path | str | None = None,
    layout: Layout | None = None,
    images: Path | str | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    patient_column: str | None = None,
    join_rows: bool | None = None,
    download: Consent = False,
    workspace: Workspace | None = None,
) -> BuildSummary:
    """Read a dataset's reports, extract their findings and load the graphs.

    The keywords are the options of `atag-kg build`, with `origin` for `--from`. None means as in
    the dataset's last build, or else the default. The catalogue changes in one transaction.

    Example:
        print(build("ours", "reports.csv", min_count=5, patient_column="MRN"))
    """
    workspace = workspace or Workspace()
    asked = Options(
        source=source,
        min_count=min_count,
        add=add,
        amend=amend,
        origin=origin,
        all_splits=all_splits,
        split=split,
        seed=seed,
        fold=fold,
        lexicon=lexicon,
        radgraph=radgraph,
        layout=layout,
        images=images,
        id_column=id_column,
        text_column=text_column,
        patient_column=patient_column,
        join_rows=join_rows,
    )
    with building_lock(workspace):
        with open_catalogue(workspace, write=True) as catalogue:
            built = {each.name: each for each in list_datasets(catalogue)}
            check_name(dataset, list(built))
            before = built.get(dataset) or Dataset(name=dataset)
            record = asked.applied_to(before)
            if dataset not in built:
                write_dataset(catalogue, record)
            if radlex == "official":
                with fetched_radlex(workspace, download) as owl:
                    _store_radlex(catalogue, owl)
            elif radlex is not None:
                _store_radlex(catalogue, Path(radlex).expanduser())

            record, intake = take_in(catalogue, record, asked, download, workspace)
            fresh = intake.new + intake.changed if intake else []
            moved = False
            if intake or _split_options(record) != _split_options(before):
                moved = assign_splits(catalogue, record)
            record = _settled(catalogue, record)
            record, extracted = update_findings(catalogue, record, fresh)

            if extracted or moved or (intake and intake.dropped) or _differ(record, before):
                mark_labelled(catalogue, record)
                record = replace(record, revision=uuid4().hex)
            if record != before:
                write_dataset(catalogue, record)
            contents = Contents.count(catalogue, dataset)

        left_out = left_out_file(workspace, dataset)
        if intake:
            write_left_out(left_out, intake)
    with catching_up("The build"):
        abnormalities = len(refresh_graphs(workspace)[dataset].abnormalities)
    return BuildSummary(record, contents, intake, extracted, abnormalities, left_out)


def _store_radlex(catalogue: sa.Connection, owl: Path) -> None:
    if not owl.is_file():
        raise AtagError(f"There is no file at {owl}. Give --radlex an OWL file, or `official`.")
    if (digest := sha256(owl)) != ontology_hash(catalogue):
        write_ontology(catalogue, read_radlex(owl), digest)


def _settled(catalogue: sa.Connection, dataset: Dataset) -> Dataset:
    counts = sa.select(sa.func.count(), sa.func.count(studies.c.codes))
    size, coded = catalogue.execute(counts.where(studies.c.dataset == dataset.name)).one()
    return with_defaults(dataset, studies=size, coded=coded > 0)


def _split_options(dataset: Dataset) -> tuple[int, int, bool]:
    return dataset.seed, dataset.fold, dataset.resplit


def _differ(one: Dataset, other: Dataset) -> bool:
    """In anything but the note of where the studies came from."""
    return one != replace(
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
