"""The workspace's datasets, listed."""

import polars as pl

from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.datasets import list_datasets
from atag.etl.ingest.summary import Contents
from atag.types import SPLITS
from atag.workspace import Workspace, WorkspaceLike

_COLUMNS = pl.Schema(
    {"dataset": pl.String()}
    | dict.fromkeys(("studies", *SPLITS, "patients", "images", "min_count"), pl.Int64())
    | dict.fromkeys(("from", "source"), pl.String())
)


def describe_datasets(workspace: WorkspaceLike = None) -> pl.DataFrame:
    """A row for each dataset, with its sizes, its threshold and the last source that was read.

    Example:
        describe_datasets().select("dataset", "studies")
    """
    rows = []
    with open_catalogue(Workspace(workspace)) as catalogue:
        for each in list_datasets(catalogue):
            held = Contents.count(catalogue, each)
            sizes = (held.studies, *held.splits.values(), held.patients, held.images)
            source = each.source.path if each.source else ""
            rows.append((each.name, *sizes, each.min_count, each.origin, source))
    return pl.DataFrame(rows, _COLUMNS, orient="row")
