"""The grammar: from the symbols of one statement to what it says of each finding."""

from typing import NamedTuple

from atag.extract.finding import FindingAttribute, Status
from atag.extract.grammar.chunking import chunk
from atag.extract.grammar.combination import Combiner
from atag.extract.grammar.composition import Composer
from atag.extract.grammar.fragments import resolve_fragments
from atag.extract.grammar.linking import attributes_of, informative, share_attributes
from atag.extract.grammar.scanner import Scanner
from atag.extract.grammar.status import assign_status
from atag.extract.grammar.symbols import Mention, Symbol, concept_symbol
from atag.extract.rulebook import rules
from atag.kg.ontology.lexicon import Lexicon


class ParsedFinding(NamedTuple):
    """A finding, from the `first` symbol of a statement to the `last`."""

    abnormality: str
    concept: str
    status: Status
    attributes: tuple[FindingAttribute, ...]
    first: int
    last: int


class Parser:
    def __init__(self, lexicon: Lexicon, scanner: Scanner) -> None:
        ids = lexicon.ids_by_name(lexicon.abnormalities)
        self._findings = {name: concept_symbol(concept, lexicon) for name, concept in ids.items()}
        self._composer = Composer(self._findings)
        self._combiner = Combiner(scanner)
        self._elsewhere = rules("findings")["elsewhere"]

    def parse(self, symbols: tuple[Symbol, ...]) -> list[ParsedFinding]:
        composed = self._composer.compose(symbols)
        if not any(symbol.role == "finding" for symbol in composed):
            return []
        phrases = resolve_fragments(chunk(self._combiner.combine(composed)))
        assign_status(phrases)
        share_attributes(phrases)

        return [
            self._finding(phrase.head, phrase.status, attributes_of(phrase))
            for phrase in phrases
            if phrase.head and phrase.status != "hypothetical"
        ]

    def name(self, symbols: tuple[Symbol, ...]) -> list[ParsedFinding]:
        """The findings among words that are known to belong together, whatever their cues."""
        composed = self._composer.compose(symbols)
        attributes = [symbol.attribute for symbol in composed if symbol.attribute]
        return [
            self._finding(head, "absent" if head.denied else "present", head.implied + attributes)
            for head in composed
            if isinstance(head, Mention)
        ]

    def _finding(
        self, head: Mention, status: Status, attributes: list[FindingAttribute]
    ) -> ParsedFinding:
        finding: Symbol = head
        if others := self._elsewhere.get(head.name):  # emphysema of the neck is no lung disease
            moved = (self._findings[others[m.name]] for m in attributes if m.name in others)
            finding = next(moved, head)
        kept = informative(attributes, finding.name, finding.site)
        return ParsedFinding(finding.name, finding.concept, status, kept, head.first, head.last)
