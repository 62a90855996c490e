"""Extraction over many reports."""

from collections.abc import Iterable, Iterator

from atag.extract.extractor import Extractor
from atag.extract.finding import Finding
from atag.kg.ontology.lexicon import Lexicon


def extract_many(texts: Iterable[str], lexicon: Lexicon | None = None) -> Iterator[list[Finding]]:
    """The findings of each report, in order."""
    return map(Extractor(lexicon).findings, texts)
