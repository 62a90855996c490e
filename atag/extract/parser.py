"""The grammar: from the symbols of one statement to what it says of each finding."""

from typing import NamedTuple

from atag.extract.combination import Combiner
from atag.extract.composition import Composer
from atag.extract.finding import Modifier, Status
from atag.extract.fragments import resolve_fragments
from atag.extract.linking import attributes_of, informative, share_attributes
from atag.extract.phrases import chunk
from atag.extract.rulebook import rules
from atag.extract.status import assign_status
from atag.extract.symbols import Scanner, Symbol
from atag.kg.ontology.lexicon import Lexicon


class Reading(NamedTuple):
    """A finding, from the `first` symbol of a statement to the `last`."""

    abnormality: str
    concept: str
    status: Status
    attributes: tuple[Modifier, ...]
    first: int
    last: int


class Parser:
    def __init__(self, lexicon: Lexicon, scanner: Scanner) -> None:
        ids = lexicon.ids_by_name(lexicon.abnormalities)
        self._findings = {name: scanner.finding(concept) for name, concept in ids.items()}
        self._composer = Composer(self._findings)
        self._combiner = Combiner(scanner)
        self._elsewhere = rules("findings")["elsewhere"]

    def parse(self, symbols: tuple[Symbol, ...]) -> list[Reading]:
        composed = self._composer.compose(symbols)
        if not any(symbol.role == "finding" for symbol in composed):
            return []
        phrases = resolve_fragments(chunk(self._combiner.combine(composed)))
        assign_status(phrases)
        share_attributes(phrases)

        readings = []
        for phrase in phrases:
            if (head := phrase.head) and phrase.status != "hypothetical":
                modifiers = attributes_of(phrase)
                finding = self._in_place(head, modifiers)
                attributes = informative(modifiers, finding.name, finding.site)
                readings.append(
                    Reading(
                        finding.name,
                        finding.concept,
                        phrase.status,
                        attributes,
                        head.first,
                        head.last,
                    )
                )
        return readings

    def _in_place(self, finding: Symbol, modifiers: list[Modifier]) -> Symbol:
        """What a word means where it is: emphysema of the chest wall is no lung disease."""
        if others := self._elsewhere.get(finding.name):
            for modifier in modifiers:
                if modifier.name in others:
                    return self._findings[others[modifier.name]]
        return finding
