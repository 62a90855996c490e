"""The grammar: from the symbols of one statement to what it says of each finding."""

from collections.abc import Sequence
from typing import NamedTuple

from atag.extract.chexpert import is_incidental
from atag.extract.finding import FindingAttribute, Status
from atag.extract.grammar.accounting import account
from atag.extract.grammar.chunking import chunk
from atag.extract.grammar.clauses import ABNORMAL, INCIDENTAL, NAMED
from atag.extract.grammar.combination import Combiner
from atag.extract.grammar.composition import Composer
from atag.extract.grammar.context import in_context, present_sizes
from atag.extract.grammar.fragments import resolve_fragments
from atag.extract.grammar.linking import attributes_of, informative, share_attributes
from atag.extract.grammar.phrase import Claim, Phrase
from atag.extract.grammar.scanner import Scanner
from atag.extract.grammar.status import assign_status
from atag.extract.grammar.symbols import Mention, Symbol, Symbols, concept_symbol, marks_of
from atag.extract.rulebook import rules
from atag.kg.ontology.lexicon import Lexicon

_TOPICS = {
    "measure": "measure",
    "site device": "device",
    "advice": "advice",
    "pending": "advice",
    "followup": "advice",
    "unknown": "unknown",
    "alarming": "alarming",
    "clerical": "clerical",
    "stable": "steady",
    "unchanged": "steady",
    "change": "steady",
}
_TOPICAL = frozenset(_TOPICS)


class ParsedFinding(NamedTuple):
    """A finding, from the `first` symbol of a statement to the `last`."""

    abnormality: str
    concept: str
    status: Status
    attributes: tuple[FindingAttribute, ...]
    first: int
    last: int


class Parse(NamedTuple):
    findings: list[ParsedFinding]
    unread: tuple[tuple[int, int], ...]
    """The first and last symbol of each stretch that is not accounted for."""
    topics: frozenset[str]
    """What else is worth a look: `measure`, `device`, `advice`, `unknown`, `alarming` or
    `clerical` words, a user's `own term`, and whether anything
    is `unread`, or called `normal` or `steady`."""


class Parser:
    def __init__(self, lexicon: Lexicon, scanner: Scanner) -> None:
        ids = lexicon.ids_by_name(lexicon.abnormalities)
        self._findings = {name: concept_symbol(concept, lexicon) for name, concept in ids.items()}
        self._incidental = {concept for concept in ids.values() if is_incidental(concept, lexicon)}
        self._users_own = {c for c in ids.values() if lexicon.concepts[c].local} - {
            *Lexicon.builtin().abnormalities
        }
        self._composer = Composer(self._findings)
        self._combiner = Combiner(scanner)
        self._elsewhere = rules("findings")["elsewhere"]

    def parse(self, symbols: Symbols) -> Parse:
        phrases = self._phrases(symbols)
        if len(phrases) > 1:
            share_attributes(phrases)
        findings: list[ParsedFinding] = []
        mentioned = {i: NAMED for i, symbol in enumerate(symbols) if symbol.role == "finding"}
        for phrase in phrases:
            if head := phrase.head:
                asserted = phrase.status in ("present", "uncertain")
                mention = ABNORMAL if head.concept not in self._incidental else INCIDENTAL
                for place in head.places:
                    mentioned[place] = mention if asserted else NAMED
                if phrase.status != "hypothetical":
                    described = phrase.before or phrase.after
                    attributes = present_sizes(attributes_of(phrase), phrase) if described else []
                    findings.append(self._finding(head, phrase.status, attributes))

        unread, normal = account(symbols, mentioned, self._claims)
        topics = [*map(_TOPICS.__getitem__, marks_of(symbols) & _TOPICAL)]
        if self._users_own:
            topics += ["own term" for finding in findings if finding.concept in self._users_own]
        return Parse(
            findings, unread, frozenset(topics + ["normal"] * normal + ["unread"] * bool(unread))
        )

    def name(self, symbols: Symbols) -> list[ParsedFinding]:
        """The findings among words that are known to belong together, whatever their cues."""
        composed = self._composer.compose(symbols)
        attributes = [symbol.attribute for symbol in composed if symbol.attribute]
        return [
            self._finding(head, "absent" if head.denied else "present", head.implied + attributes)
            for head in composed
            if isinstance(head, Mention)
        ]

    def _phrases(self, symbols: Sequence[Symbol]) -> list[Phrase]:
        composed = self._composer.compose(symbols)
        if Mention not in map(type, composed):
            return []
        composed = in_context(composed, self._findings.get("hardware failure"))
        phrases = resolve_fragments(chunk(self._combiner.combine(composed)))
        assign_status(phrases)
        return phrases

    def _claims(self, symbols: Sequence[Symbol]) -> dict[int, Claim]:
        return {
            phrase.head.first: phrase.status for phrase in self._phrases(symbols) if phrase.head
        }

    def _finding(
        self, head: Mention, status: Status, attributes: list[FindingAttribute]
    ) -> ParsedFinding:
        finding: Symbol = head
        if others := self._elsewhere.get(head.name):  # emphysema of the neck is no lung disease
            moved = (self._findings.get(others.get(a.name)) for a in attributes)
            finding = next(filter(None, moved), head)
        kept = informative(attributes, finding.name, finding.site) if attributes else ()
        return ParsedFinding(finding.name, finding.concept, status, kept, head.first, head.last)
