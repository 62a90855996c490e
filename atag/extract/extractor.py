"""Reports to findings and labels."""

from atag.extract.chexpert import report_labels
from atag.extract.finding import Extraction, Finding, Labels
from atag.extract.grammar.parser import Parser
from atag.extract.grammar.scanner import Scanner, offsets, remembered
from atag.extract.language import is_foreign
from atag.extract.passages import passages
from atag.extract.sections import sections
from atag.kg.ontology.lexicon import Lexicon


class Extractor:
    """Reads English chest radiology reports.

    >>> [(f.abnormality, f.status) for f in Extractor().findings("Small effusion, no PTX.")]
    [('pleural effusion', 'present'), ('pneumothorax', 'absent')]
    """

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon or Lexicon.builtin()
        self.scanner = Scanner(self.lexicon)
        self.parser = Parser(self.lexicon, self.scanner)
        # Statements that differ only in synonyms and unknown words have the same symbols.
        self._parse = remembered(self.parser.parse)

    def read(self, text: str, exam: str = "", findings: list[Finding] | None = None) -> Extraction:
        """A report's findings, labels, recommendations and unread text.

        `exam` is the name of the exam, where a table has it. `findings` from another source, such
        as RadGraph, take the place of the rules' own.
        """
        findings = self.findings(text) if findings is None else findings
        labels = report_labels(text, findings, self.lexicon)
        if findings or labels["No Finding"]:
            return Extraction(findings, labels)
        return Extraction(
            [], labels, skipped="not in English" if is_foreign(text) else "no usable text"
        )

    def findings(self, text: str) -> list[Finding]:
        """Every mention of an abnormality in a whole report, in order."""
        found: list[Finding] = []
        for _, start, end in sections(text):
            for origin, (symbols, extents, pieces) in passages(text, start, end, self.scanner):
                if readings := self._parse(symbols):
                    at = offsets(pieces, origin)
                    for name, concept, status, attributes, first, last in readings:
                        span = at[2 * extents[first][0] - 1], at[2 * extents[last][1]]
                        found.append(Finding(name, concept, status, attributes, *span))
        return found

    def labels(self, text: str, findings: list[Finding] | None = None) -> Labels:
        """The 14 CheXpert labels, from `findings` if they are at hand.

        A report with no usable text has none, not even No Finding.
        """
        return self.read(text, findings=findings).labels
