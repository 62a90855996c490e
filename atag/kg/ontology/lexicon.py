"""The lexicon: which phrases name which abnormalities and attributes."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import msgspec

from atag.errors import AtagError, refuse_newer
from atag.io.atomic import UNDECODABLE
from atag.kg.ontology.concept import Ontology
from atag.kg.ontology.lexicon_chest import chest_vocabulary
from atag.kg.ontology.lexicon_radlex import add_radlex
from atag.kg.ontology.lexicon_user import add_user_terms
from atag.kg.ontology.vocabulary import Vocabulary, lineage

FORMAT = 1


class Lexicon(Vocabulary, dict=True):
    """The chest lexicon, perhaps with RadLex's names and the user's own.

    Treat it as read-only: `widened` and `with_file` return new lexicons.
    """

    format: int = FORMAT

    @classmethod
    @cache
    def builtin(cls) -> Self:
        return cls(*msgspec.structs.astuple(chest_vocabulary()))

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        try:
            lexicon = msgspec.json.decode(content, type=cls)
        except UNDECODABLE as error:
            raise AtagError(f"The stored lexicon is damaged ({error}). Build it again.") from error
        refuse_newer("The stored lexicon", lexicon.format, FORMAT)
        return lexicon

    @cached_property
    def kinds(self) -> dict[str, tuple[str, ...]]:
        """For each abnormality's id, its name and the names of its ancestors, nearest first."""
        return {
            concept: tuple(self.concepts[above].name for above in lineage(concept, self.concepts))
            for concept in self.abnormalities
        }

    def __repr__(self) -> str:
        counts = len(self.abnormalities), len(self.attributes), len(self.terms)
        return "<Lexicon of {} abnormalities, {} attributes and {} terms>".format(*counts)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self, order="deterministic")

    def widened(self, ontology: Ontology) -> Self:
        """With the names of RadLex that are safe in running text. Existing terms win."""
        lexicon = self._copy()
        add_radlex(lexicon, ontology)
        return lexicon

    def with_file(self, path: str | Path) -> Self:
        """With a user's table of `term,concept,kind`, which wins over existing terms.

        >>> lexicon = Lexicon.builtin().with_file("terms.csv")  # doctest: +SKIP
        """
        from atag.io.tables import read_rows

        rows = read_rows(Path(path), required=("term", "concept", "kind"), optional=("type",))
        return self.with_terms(rows, str(path))

    def with_terms(self, rows: Iterable[Mapping[str, str]], source: str = "") -> Self:
        """With the rows of such a table. `source` says in errors where they came from.

        >>> row = {"term": "wet lung", "concept": "pulmonary edema", "kind": "abnormality"}
        >>> Lexicon.builtin().with_terms([row]).terms["wet lung"]
        ('RID4866',)
        """
        lexicon = self._copy()
        add_user_terms(lexicon, rows, source)
        return lexicon

    def _copy(self) -> Self:
        return type(self)(
            dict(self.concepts), dict(self.abnormalities), dict(self.attributes), dict(self.terms)
        )
