"""Reports to findings and labels."""

import re
from functools import lru_cache

from atag.extract.chexpert import LABELS, Labels, chexpert_labels
from atag.extract.finding import Finding
from atag.extract.parser import Parser
from atag.extract.sections import sections
from atag.extract.statements import statements
from atag.extract.symbols import Scanner, Symbol, offsets
from atag.kg.ontology.lexicon import Lexicon

_REMEMBERED_SHAPES = 1 << 14
_LONGEST_REMEMBERED = 60  # symbols
_LONGEST_HEADING = 5  # symbols
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_REAL_WORD = re.compile(r"\b(?!x+\b|none\b)[^\W\d_]{2}", re.IGNORECASE)


def _sided_heading(symbols: tuple[Symbol, ...]) -> tuple[Symbol, ...] | None:
    """A label such as "Right lung:", which holds for the statements that follow it.

    Empty for any other label, and None for a statement without one.
    """
    for index, symbol in enumerate(symbols[:_LONGEST_HEADING]):
        if symbol.role == "colon":
            label = symbols[: index + 1]
            sided = label[0].modifier is not None and label[0].modifier.type == "side"
            return label if sided and all(s.role != "finding" for s in label) else ()
    return None


class Extractor:
    """Reads English chest radiology reports.

    >>> [(f.abnormality, f.status) for f in Extractor().findings("Small effusion, no PTX.")]
    [('pleural effusion', 'present'), ('pneumothorax', 'absent')]
    """

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon or Lexicon.builtin()
        self.scanner = Scanner(self.lexicon)
        self._parse = Parser(self.lexicon, self.scanner).parse
        # Statements that differ only in synonyms and unknown words have the same symbols.
        self._parse_remembered = lru_cache(_REMEMBERED_SHAPES)(self._parse)

    def findings(self, text: str) -> list[Finding]:
        """Every mention of an abnormality in a whole report, in order."""
        found: list[Finding] = []
        for section in sections(text):
            heading: tuple[Symbol, ...] = ()
            previous_end = section.start
            for start, end in statements(text, section.start, section.end):
                symbols, extents, pieces = self.scanner.scan(text[start:end])
                if (own := _sided_heading(symbols)) is not None:
                    heading = own
                elif heading and _BLANK_LINE.search(text, previous_end, start + 2):
                    heading = ()
                elif heading:
                    symbols, extents = heading + symbols, extents[:1] * len(heading) + extents
                previous_end = end

                short = len(symbols) <= _LONGEST_REMEMBERED
                if readings := (self._parse_remembered if short else self._parse)(symbols):
                    at = offsets(pieces, start)
                    for name, concept, status, attributes, first, last in readings:
                        span = at[2 * extents[first][0] - 1], at[2 * extents[last][1]]
                        found.append(Finding(name, concept, status, attributes, *span))
        return found

    def labels(self, text: str, findings: list[Finding] | None = None) -> Labels:
        """The 14 CheXpert labels, from `findings` if they are at hand.

        A report with no usable text has none, not even No Finding.
        """
        findings = self.findings(text) if findings is None else findings
        if not findings and not has_usable_text(text):
            return dict.fromkeys(LABELS)
        return chexpert_labels(findings, self.lexicon)


def has_usable_text(text: str) -> bool:
    """Whether a report says anything outside its indication, technique and the like."""
    return any(_REAL_WORD.search(text, start, end) for _, start, end in sections(text))
