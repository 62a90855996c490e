"""Reports to findings and labels."""

from msgspec.structs import replace

from atag.extract.addenda import amended
from atag.extract.chexpert import LABELS, chexpert_labels
from atag.extract.devices import DeviceReader
from atag.extract.exams import describes_another_part, names_chest
from atag.extract.finding import Extraction, Finding, Labels, Recommendation, SkipReason, Span
from atag.extract.forms import plain_form
from atag.extract.grammar.parser import Parser
from atag.extract.grammar.scanner import Memo, Scanner, offsets
from atag.extract.language import is_foreign
from atag.extract.measurements import add_sizes
from atag.extract.paperwork import without_paperwork
from atag.extract.parsed import STRANGE, Statement
from atag.extract.passages import passages
from atag.extract.recommendations import recommendations
from atag.extract.sections import STATING, Section, all_sections
from atag.extract.unread import unread_spans
from atag.io.markup import SpanMap, plain_text
from atag.kg.ontology.lexicon import Lexicon

_READ = STATING | {"recommendation"}
_MAY_BE_UNREAD = frozenset({"unread", "recommendation"})
_MAY_BE_PAPERWORK = frozenset({"unread", "clerical"})
_DETAILS = frozenset({"measure", "device", "advice", "recommendation"})


def _lower(text: str) -> str:
    """In lower case, and as long as before."""
    return text.replace("İ", "i").lower()


class Extractor:
    """Reads English chest radiology reports.

    >>> [(f.abnormality, f.status) for f in Extractor().findings("Small effusion, no PTX.")]
    [('pleural effusion', 'present'), ('pneumothorax', 'absent')]
    """

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon or Lexicon.builtin()
        self.scanner = Scanner(self.lexicon)
        self.parser = Parser(self.lexicon, self.scanner)
        self._devices = DeviceReader(self.lexicon)
        # Statements that differ only in synonyms and ordinary words have the same symbols.
        self._parses = Memo(self.parser.parse)

    def read(self, text: str, exam: str = "", findings: list[Finding] | None = None) -> Extraction:
        """A report's findings, labels, recommendations and unread text.

        `exam` is the name of the exam, where a table has it. `findings` from another source, such
        as RadGraph, take the place of the rules' own.

        >>> text = "Clear lungs. H-shaped vertebrae with endplate depressions."
        >>> extraction = Extractor().read(text)
        >>> [text[start:end] for start, end in extraction.unread], extraction.labels["No Finding"]
        (['H-shaped vertebrae with endplate depressions'], None)
        """
        plain = plain_text(text)
        extraction = self._read(plain_form(plain), exam, findings)
        if plain == text:
            return extraction
        moved = extraction.moved(SpanMap(plain, text))
        return moved if findings is None or moved.skipped else replace(moved, findings=findings)

    def _read(self, text: str, exam: str, findings: list[Finding] | None) -> Extraction:
        sections = list(all_sections(text))
        statements, topics = self._statements(text, sections)
        if not topics.isdisjoint(_MAY_BE_PAPERWORK):
            stating = ((start, end) for kind, start, end in sections if kind in STATING)
            if (bare := without_paperwork(text, stating, self.scanner)) != text:
                text, (statements, topics) = bare, self._statements(bare, sections)
        if reason := _other_kind_of_report(text, exam, sections, statements, topics):
            return _skipped(reason)

        advice: list[Recommendation] = []
        if not topics.isdisjoint(_DETAILS):
            lowered = _lower(text)
            add_sizes(lowered, statements, self._devices.is_device)
            self._devices.add_positions(lowered, statements)
            advice = recommendations(lowered, statements)
        unread = unread_spans(text, statements, self.lexicon) if topics & _MAY_BE_UNREAD else []
        if findings is None:
            findings = [
                f for s in statements for f in s.findings if s.section in STATING or f.malpositioned
            ]
            if "addendum" in topics:
                findings = amended(_lower(text), statements, findings, self.lexicon)

        normal = (s for s in statements if "normal" in s.topics and s.section in STATING)
        if not findings and not unread and not any(normal):
            # "No change" is no placeholder, but does not say what the chest is like.
            unread = [Span(s.start, s.end) for s in statements if "steady" in s.topics]
            if not unread and not advice:
                return _skipped("no usable text")
            return Extraction([], dict.fromkeys(LABELS), advice, unread)
        labels = chexpert_labels(findings, self.lexicon)
        if unread:
            labels["No Finding"] = None
        return Extraction(findings, labels, advice, unread)

    def findings(self, text: str) -> list[Finding]:
        """Every mention of an abnormality in a whole report, in order."""
        return self.read(text).findings

    def labels(self, text: str, findings: list[Finding] | None = None) -> Labels:
        """The 14 CheXpert labels, from `findings` if they are given.

        A report with no usable text has none, and one with unread text lacks No Finding.
        """
        return self.read(text, findings=findings).labels

    def _statements(self, text: str, sections: list[Section]) -> tuple[list[Statement], set[str]]:
        """The statements of a report, and all their topics and kinds of section."""
        statements: list[Statement] = []
        report_topics: set[str] = set()
        for kind, start, end in sections:
            if kind not in _READ:
                continue
            report_topics.add(kind)
            for origin, stop, (symbols, extents, pieces) in passages(
                text, start, end, self.scanner
            ):
                parsed, left_over, topics = self._parses[symbols]
                statements.append(statement := Statement(kind, origin, stop, [], [], topics))
                report_topics |= topics
                if not parsed and not left_over:
                    continue
                at = offsets(pieces, origin)
                for name, concept, status, attributes, first, last in parsed:
                    left, right = at[2 * extents[first][0] - 1], at[2 * extents[last][1]]
                    statement.findings.append(
                        Finding(name, concept, status, attributes, left, right)
                    )
                for first, last in left_over:
                    left, right = at[2 * extents[first][0] - 1], at[2 * extents[last][1]]
                    statement.unread.append(Span(left, right))
        return statements, report_topics


def _skipped(reason: SkipReason) -> Extraction:
    return Extraction([], dict.fromkeys(LABELS), skipped=reason)


def _titled_chest(text: str, sections: list[Section], statements: list[Statement]) -> bool | None:
    """What the report's titles say. "Prior clavicle fracture" or a wrapped line is none."""
    chest = None
    for kind, start, end in sections:
        if kind == "exam" and (named := names_chest(text[start:end][:200])) is not None:
            if named:
                return True
            read = [s for s in statements[:3] if start <= s.start < end]
            if not any(statement.findings or statement.end > end for statement in read):
                chest = False
    return chest


def _other_kind_of_report(
    text: str, exam: str, sections: list[Section], statements: list[Statement], topics: set[str]
) -> SkipReason | None:
    chest = names_chest(exam) if exam else None
    if chest is None:
        chest = _titled_chest(text, sections, statements)
    if chest is False:
        return "not a chest exam"
    if "own term" in topics:  # a user who adds an abnormality wants it found
        chest = True
    has_unknown_words = not topics.isdisjoint(STRANGE)
    maybe_foreign = has_unknown_words or not text.isascii()
    if chest is None or maybe_foreign:
        body = "\n".join([text[start:end] for kind, start, end in sections if kind in STATING])
        if maybe_foreign and is_foreign(body):
            return "not in English"
        if chest is None and describes_another_part(body, has_unknown_words=has_unknown_words):
            return "not a chest exam"
    return None
