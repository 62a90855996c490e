"""Reports to findings and labels."""

import re
from collections.abc import Iterator

from msgspec import Struct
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
from atag.extract.measurements import is_normal_ratio, sizes
from atag.extract.passages import passages
from atag.extract.recommendations import recommendation
from atag.extract.sections import STATING, Section, all_sections
from atag.io.markup import SpanMap, plain_text
from atag.kg.ontology.lexicon import Lexicon

_NAME = re.compile(r"(?:(?:[A-Z][a-z'’]*+)++[\s,-]*+){1,4}(?:\(?[A-Z]{2,}\)?)?")
_STRANGE = ("unknown", "alarming")
_READ = STATING | {"recommendation"}
_MAY_BE_UNREAD = frozenset({"unread", "recommendation"})
_DETAILS = frozenset({"measure", "device", "advice", "recommendation"})


class _Statement(Struct, gc=False):
    section: str
    start: int
    end: int
    findings: list[Finding]
    unread: list[Span]
    topics: frozenset[str]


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
        if reason := _other_kind_of_report(text, exam, sections, topics):
            return _skipped(reason)

        recommendations: list[Recommendation] = []
        if not topics.isdisjoint(_DETAILS):
            lowered = _lower(text)
            self._add_sizes(lowered, statements)
            self._add_positions(lowered, statements)
            recommendations = list(_recommendations(lowered, statements))
        unread = self._unread(text, statements) if topics & _MAY_BE_UNREAD else []
        if findings is None:
            findings = [
                f for s in statements for f in s.findings if s.section in STATING or f.malpositioned
            ]
            if "addendum" in topics:
                addenda = [f for s in statements if s.section == "addendum" for f in s.findings]
                findings = amended(findings, addenda)

        if not findings and not unread and not any(_calls_normal(s) for s in statements):
            # "No change" is no placeholder, but does not say what the chest is like.
            unread = [Span(s.start, s.end) for s in statements if "steady" in s.topics]
            if not unread and not recommendations:
                return _skipped("no usable text")
            return Extraction([], dict.fromkeys(LABELS), recommendations, unread)
        labels = chexpert_labels(findings, self.lexicon)
        if unread:
            labels["No Finding"] = None
        return Extraction(findings, labels, recommendations, unread)

    def findings(self, text: str) -> list[Finding]:
        """Every mention of an abnormality in a whole report, in order."""
        return self.read(text).findings

    def labels(self, text: str, findings: list[Finding] | None = None) -> Labels:
        """The 14 CheXpert labels, from `findings` if they are given.

        A report with no usable text has none, and one with unread text lacks No Finding.
        """
        return self.read(text, findings=findings).labels

    def _statements(self, text: str, sections: list[Section]) -> tuple[list[_Statement], set[str]]:
        """The statements of a report, and all their topics and kinds of section."""
        statements: list[_Statement] = []
        report_topics: set[str] = set()
        for kind, start, end in sections:
            if kind not in _READ:
                continue
            report_topics.add(kind)
            for origin, stop, (symbols, extents, pieces) in passages(
                text, start, end, self.scanner
            ):
                parsed, left_over, topics = self._parses[symbols]
                statements.append(statement := _Statement(kind, origin, stop, [], [], topics))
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

    def _add_sizes(self, text: str, statements: list[_Statement]) -> None:
        last: list[Finding] = []
        for statement in statements:
            findings = statement.findings or last
            if "measure" in statement.topics:
                for index, size in sizes(text, statement.start, statement.end, findings).items():
                    finding = findings[index]
                    if finding.status != "absent" and not self._devices.is_device(finding):
                        findings[index] = replace(finding, size_mm=size)
            last = statement.findings

    def _add_positions(self, text: str, statements: list[_Statement]) -> None:
        for index, statement in enumerate(statements):
            if "device" not in statement.topics or not statement.findings:
                continue
            about = [statement]
            for later in statements[index + 1 : index + 4]:
                if not self._devices.goes_on(text, later.start, later.end, later.findings):
                    break
                about.append(later)
                if later.topics.isdisjoint(_STRANGE):
                    later.unread.clear()
            findings = [finding for each in about for finding in each.findings]
            placed = self._devices.placed(text, statement.start, about[-1].end, findings)
            statement.findings[:] = placed[: len(statement.findings)]

    def _unread(self, text: str, statements: list[_Statement]) -> list[Span]:
        unread: list[Span] = []
        asserted: set[str] = set()
        for index, statement in enumerate(statements):
            if statement.section in STATING:
                asserted.update(f.concept for f in statement.findings if f.status != "absent")
                if statement.unread and not _is_signature(text, statements, index):
                    unread += (
                        s
                        for s in statement.unread
                        if not is_normal_ratio(text, s.start, statement.end)
                    )
            elif any(  # advice is not read for findings, so one that only it names is unread
                f.status == "present"
                and f.concept not in asserted
                and not self._devices.is_device(f)
                for f in statement.findings
            ):
                unread.append(Span(statement.start, statement.end))
        return unread


def _calls_normal(statement: _Statement) -> bool:
    return "normal" in statement.topics and statement.section != "recommendation"


def _is_signature(text: str, statements: list[_Statement], index: int) -> bool:
    """Whether a statement is only a name, beside one such as "Consultant Radiologist"."""
    this = statements[index]
    beside = statements[max(index - 1, 0) : index + 2]
    named = (
        not this.findings
        and "alarming" not in this.topics
        and _NAME.fullmatch(text, this.start, this.end)
    )
    return bool(named) and any("clerical" in statement.topics for statement in beside)


def _skipped(reason: SkipReason) -> Extraction:
    return Extraction([], dict.fromkeys(LABELS), skipped=reason)


def _other_kind_of_report(
    text: str, exam: str, sections: list[Section], topics: set[str]
) -> SkipReason | None:
    chest = names_chest(exam) if exam else None
    if chest is None:
        titles = [
            names_chest(text[start:end][:200]) for kind, start, end in sections if kind == "exam"
        ]
        chest = True if True in titles else False if False in titles else None
    if chest is False:
        return "not a chest exam"
    if "own term" in topics:  # a user who adds an abnormality wants it found
        chest = True
    has_unknown_words = not topics.isdisjoint(_STRANGE)
    maybe_foreign = has_unknown_words or not text.isascii()
    if chest is None or maybe_foreign:
        body = "\n".join([text[start:end] for kind, start, end in sections if kind in STATING])
        if maybe_foreign and is_foreign(body):
            return "not in English"
        if chest is None and describes_another_part(body, has_unknown_words=has_unknown_words):
            return "not a chest exam"
    return None


def _recommendations(text: str, statements: list[_Statement]) -> Iterator[Recommendation]:
    for statement in statements:
        start, end, topics = statement.start, statement.end, statement.topics
        headed = statement.section == "recommendation"
        if (headed or "advice" in topics) and (
            found := recommendation(text, start, end, headed=headed)
        ):
            yield found
