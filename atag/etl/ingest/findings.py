"""Keeping a dataset's findings in step with its studies, its lexicon and RadLex."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path

import sqlalchemy as sa
from msgspec.structs import replace

from atag import __version__
from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.corrections import standing_terms
from atag.etl.catalogue.datasets import (
    Dataset,
    ontology_hash,
    read_lexicon,
    read_ontology,
    write_dataset,
)
from atag.etl.catalogue.findings import StoredReport, renew_sections, store_findings
from atag.etl.catalogue.schema import FORMAT, studies
from atag.extract import rulebook
from atag.extract.finding import Extraction
from atag.extract.parallel import read_many
from atag.extract.radgraph import RadGraph
from atag.io.atomic import sha256
from atag.kg.ontology.lexicon import Lexicon


def update_findings(
    catalogue: sa.Connection, dataset: Dataset, lexicon: Lexicon, fresh: list[int]
) -> tuple[Dataset, int]:
    """Extract from the `fresh` studies, or from all if the rules have changed. Say how many."""
    keys = fresh
    if is_stale(catalogue, dataset):
        keys = list(catalogue.scalars(sa.select(studies.c.key).filter_by(dataset=dataset.name)))
        renew_sections(catalogue, sorted({*keys} - {*fresh}))
        dataset = replace(dataset, fingerprints=dataset.fingerprints | _means(catalogue, dataset))
        write_dataset(catalogue, dataset, lexicon)
    if keys:
        extract_again(catalogue, dataset, keys, lexicon)
    return dataset, len(keys)


def extract_again(
    catalogue: sa.Connection, dataset: Dataset, keys: list[int], lexicon: Lexicon
) -> None:
    store_findings(catalogue, keys, lexicon, partial(read_reports, dataset, lexicon))


def is_stale(catalogue: sa.Connection, dataset: Dataset) -> bool:
    return not _means(catalogue, dataset).items() <= dataset.fingerprints.items()


def current_lexicon(catalogue: sa.Connection, dataset: Dataset) -> Lexicon:
    """The stored one, unless something that it was made from has changed."""
    if not is_stale(catalogue, dataset):
        return read_lexicon(catalogue, dataset.name)
    return make_lexicon(catalogue, dataset)


def make_lexicon(catalogue: sa.Connection, dataset: Dataset) -> Lexicon:
    """The chest lexicon, RadLex, the dataset's file, and the terms that curators added."""
    lexicon = Lexicon.builtin()
    if ontology := read_ontology(catalogue):
        lexicon = lexicon.widened(ontology)
    if dataset.lexicon_file:
        lexicon = lexicon.with_file(_remembered(dataset, "--lexicon", dataset.lexicon_file))
    if added := standing_terms(catalogue, dataset.name):
        lexicon = lexicon.with_terms([term.row for term in added.values()], "Added in review")
    return lexicon


def _means(catalogue: sa.Connection, dataset: Dataset) -> dict[str, str]:
    """Fingerprints of all that findings depend on, other than the studies."""
    files = {"--lexicon": dataset.lexicon_file, "--radgraph": dataset.radgraph_file}
    return {
        "atag": __version__,
        "catalogue": str(FORMAT),
        "rules": rulebook.fingerprint(),
        "radlex": ontology_hash(catalogue),
        **{name: _hash(file, dataset.fingerprints.get(name, "")) for name, file in files.items()},
    }


def read_reports(
    dataset: Dataset, lexicon: Lexicon, reports: Iterable[StoredReport]
) -> Iterator[Extraction]:
    if not dataset.radgraph_file:
        yield from read_many(((report.text, report.exam or "") for report in reports), lexicon)
        return
    radgraph = RadGraph(_remembered(dataset, "--radgraph", dataset.radgraph_file), lexicon)
    yield from (radgraph.read(report.id, report.text, report.exam or "") for report in reports)
    if warning := radgraph.warning():
        logger.warning(warning)


def _remembered(dataset: Dataset, option: str, file: str) -> Path:
    if not Path(file).is_file():
        raise AtagError(
            f"{dataset.name} was built with {option} {file}, which is not there. "
            f"Give its new path, or {option} none."
        )
    return Path(file)


def _hash(file: str, last: str) -> str:
    """A file that is gone counts as unchanged: it is needed only to extract again."""
    if not Path(file).is_file():
        return file and last
    status = Path(file).stat()
    return _sha256_of_version(file, status.st_size, status.st_ctime_ns)


@lru_cache(8)
def _sha256_of_version(file: str, *_: int) -> str:
    return sha256(Path(file))
