"""Keeping a dataset's findings in step with its studies, its lexicon and RadLex."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa
from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.catalogue.datasets import Dataset, ontology_hash, read_ontology, write_dataset
from atag.etl.catalogue.findings import StoredReport, renew_sections, store_findings
from atag.etl.catalogue.schema import studies
from atag.extract import rulebook
from atag.extract.finding import Finding
from atag.extract.parallel import extract_many
from atag.extract.radgraph import RadGraph
from atag.io.atomic import sha256
from atag.kg.ontology.lexicon import Lexicon


def update_findings(
    catalogue: sa.Connection, dataset: Dataset, fresh: list[int]
) -> tuple[Dataset, int]:
    """Extract from the `fresh` studies, or from all if the means have changed. Say how many."""
    files = {"--lexicon": dataset.lexicon_file, "--radgraph": dataset.radgraph_file}
    means = {
        "atag": version("atag"),
        "rules": rulebook.fingerprint(),
        "radlex": ontology_hash(catalogue),
        **{
            option: _hash(file, dataset.fingerprints.get(option, ""))
            for option, file in files.items()
        },
    }
    keys = fresh
    if not means.items() <= dataset.fingerprints.items():
        query = sa.select(studies.c.key).where(studies.c.dataset == dataset.name)
        keys = list(catalogue.scalars(query))
        renew_sections(catalogue, sorted({*keys} - {*fresh}))
    if not keys:
        return dataset, 0
    for option, file in files.items():
        if file and not Path(file).is_file():
            raise AtagError(
                f"{dataset.name} was built with {option} {file}, which is not there. "
                f"Give its new path, or {option} none."
            )
    lexicon = Lexicon.builtin()
    if ontology := read_ontology(catalogue):
        lexicon = lexicon.widened(ontology)
    if dataset.lexicon_file:
        lexicon = lexicon.with_file(Path(dataset.lexicon_file))
    store_findings(catalogue, keys, lexicon, partial(_text_findings, dataset, lexicon))
    dataset = replace(dataset, fingerprints={**dataset.fingerprints, **means})
    write_dataset(catalogue, dataset, lexicon)
    return dataset, len(keys)


def _text_findings(
    dataset: Dataset, lexicon: Lexicon, reports: Iterable[StoredReport]
) -> Iterator[list[Finding]]:
    if not dataset.radgraph_file:
        return extract_many((report.text for report in reports), lexicon)
    radgraph = RadGraph(Path(dataset.radgraph_file), lexicon)
    return (radgraph.findings(report.id, report.text) for report in reports)


def _hash(file: str, last: str) -> str:
    """A file that is gone counts as unchanged: it is needed only to extract again."""
    return file and (sha256(Path(file)) if Path(file).is_file() else last)
