"""Findings whose status and links come from RadGraph or RadGraph-XL, as in the ATAG paper."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath

import msgspec
from rapidfuzz.distance import Indel

from atag.errors import AtagError
from atag.extract.extractor import Extractor
from atag.extract.finding import Extraction, Finding, Status
from atag.extract.sections import findings_and_impression, has_words, sections
from atag.io.archives import File
from atag.io.encoding import open_text
from atag.io.ids import name_ids
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import WORD, normal_form

_Spans = list[tuple[int, int] | None]

_LEAST_SHARED = 0.8  # of an entry's words, for it to be about a report
_STATUSES: dict[str, Status] = {
    "OBS-DP": "present",
    "OBS-DA": "absent",
    "OBS-U": "uncertain",
    "definitely present": "present",
    "definitely absent": "absent",
    "uncertain": "uncertain",
}


class _Entity(msgspec.Struct):
    label: str
    start_ix: int
    end_ix: int
    relations: list[tuple[str, str]] = []

    @property
    def status(self) -> Status | None:
        """None for anatomy."""
        observed = self.label.startswith(("OBS-", "Observation"))
        return _STATUSES.get(self.label.rpartition("::")[2]) if observed else None

    def targets(self, *relations: str) -> list[str]:
        return [target for relation, target in self.relations if relation in relations]


class _Labelling(msgspec.Struct):
    entities: dict[str, _Entity]


class _Entry(msgspec.Struct):
    text: str
    entities: dict[str, _Entity] = {}
    labeler_1: _Labelling | None = None


def _words(text: str) -> tuple[str, ...]:
    return tuple(word for word in map(normal_form, WORD.findall(text)) if word.isalnum())


def _observations(entities: dict[str, _Entity]) -> Iterator[tuple[Status, list[_Entity]]]:
    """Each observation that modifies no other: its status, and every entity linked to it."""
    modifiers = defaultdict(list)
    for key, entity in entities.items():
        for target in entity.targets("modify"):
            modifiers[target].append(key)
    for key, entity in entities.items():
        modified = (entities.get(target) for target in entity.targets("modify"))
        if not entity.status or any(other and other.status for other in modified):
            continue
        group = [key]
        for member in group:
            onward = entities[member].targets("located_at", "modify")
            linked = [k for k in onward if k in entities and not entities[k].status]
            observed = entities[member].status is not None
            linked += [k for k in modifiers[member] if observed or not entities[k].status]
            group += [other for other in dict.fromkeys(linked) if other not in group]
        yield entity.status, [entities[member] for member in group]


def _parts(text: str) -> list[tuple[int, int]]:
    """Where a report's findings, impression and addenda lie. Files may have an entry for each."""
    runs = (list(run) for _, run in groupby(sections(text), key=lambda section: section.kind))
    parts = ((run[0].start, run[-1].end) for run in runs)
    return [(start, end) for start, end in parts if has_words(text[start:end])]


def _token_spans(entry: _Entry, text: str, start: int, end: int) -> _Spans | None:
    """Where each of an entry's tokens lies in a report, unless it is about another report."""
    tokens = entry.text.split()
    theirs = [(index, word) for index, token in enumerate(tokens) for word in _words(token)]
    ours = [match for match in WORD.finditer(text, start, end) if match[0].isalnum()]
    # Backwards, so that a finding is not matched to its mention in the indication.
    alignment = Indel.opcodes(
        [word for _, word in reversed(theirs)], [normal_form(match[0]) for match in reversed(ours)]
    )
    spans: _Spans = [None] * len(tokens)
    shared = 0
    for source, target, size in alignment.as_matching_blocks():
        shared += size
        for step in range(size):
            index, word = theirs[~(source + step)][0], ours[~(target + step)]
            spans[index] = word.start(), (spans[index] or word.span())[1]
    return spans if shared >= _LEAST_SHARED * len(theirs) else None


class RadGraph:
    """A file of RadGraph annotations. The lexicon still says which concepts their words name."""

    def __init__(self, path: Path | str, lexicon: Lexicon | None = None) -> None:
        self._path = path
        self._gaps: dict[str, list[str]] = defaultdict(list)
        self._extractor = Extractor(lexicon)
        try:
            with open_text(File.at(path)) as stream:
                content = msgspec.json.decode(
                    stream.read(), type=dict[str, _Entry] | list[dict[str, _Entry]]
                )
        except (msgspec.DecodeError, RecursionError) as error:
            raise AtagError(
                f"{path} is not RadGraph JSON ({error}). Give an object of reports, "
                "each with `text` and `entities`."
            ) from None
        groups = content if isinstance(content, list) else [content]
        entries = [(key, entry) for group in groups for key, entry in group.items()]
        self._by_text = {hash(_words(entry.text)): entry for _, entry in entries}
        self._by_id = {_bare_id(key): entry for key, entry in entries} | dict(entries)

    def read(self, report_id: str, text: str, exam: str = "") -> Extraction:
        """As `Extractor.read`, with the findings that RadGraph has."""
        return self._extractor.read(text, exam, self.findings(report_id, text))

    def findings(self, report_id: str, text: str) -> list[Finding]:
        """A report's findings. The rules read each of its sections that has no entry."""
        parts = _parts(text)
        entries = [
            (entry, spans)
            for start, end in parts
            if (entry := self._with_words(text[start:end]))
            and (spans := _token_spans(entry, text, start, end))
        ]
        if len(entries) < len(parts):
            whole = self._whole_entry(report_id, text)
            if whole and not any(whole[0] is entry for entry, _ in entries):
                entries = [whole]
        found = [finding for entry in entries for finding in self._read(*entry)]
        covered = [span[0] for _, spans in entries for span in spans if span]
        if lacking := [
            (start, end)
            for start, end in parts
            if 2 * sum(start <= at < end for at in covered) < len(_words(text[start:end]))
        ]:
            self._gaps["in part" if entries else "wholly"].append(report_id)
            by_rules = self._extractor.findings(text)
            found += (f for f in by_rules if any(start <= f.start < end for start, end in lacking))
        return sorted(dict.fromkeys(found), key=lambda finding: finding.start)

    def warning(self) -> str:
        """How many reports so far the file lacked, or "" if none."""
        counts = [f"{len(ids):,} {how} ({name_ids(ids)})" for how, ids in self._gaps.items()]
        listed = " and ".join(counts)
        return listed and f"Reports that {self._path} lacks, and that the rules read: {listed}."

    def _with_words(self, text: str) -> _Entry | None:
        return self._by_text.get(hash(words)) if (words := _words(text)) else None

    def _whole_entry(self, report_id: str, text: str) -> tuple[_Entry, _Spans] | None:
        """The entry with a report's words, or else with its id."""
        for entry in (
            self._with_words(text),
            self._by_id.get(report_id) or self._by_id.get(_bare_id(report_id)),
            self._with_words(" ".join(findings_and_impression(text))),
        ):
            if entry and (spans := _token_spans(entry, text, 0, len(text))):
                return entry, spans
        return None

    def _read(self, entry: _Entry, spans: _Spans) -> Iterator[Finding]:
        tokens = entry.text.split()
        entities = entry.labeler_1.entities if entry.labeler_1 else entry.entities
        scanner, parser = self._extractor.scanner, self._extractor.parser
        for status, members in _observations(entities):
            chosen = sorted(
                {i for m in members for i in range(len(tokens))[m.start_ix : m.end_ix + 1]}
            )
            words = [(spans[i], word) for i in chosen for word in WORD.findall(tokens[i])]
            symbols, extents, _ = scanner.scan(" ".join(word for _, word in words))
            for name, concept, said, attributes, first, last in parser.name(symbols):
                covered = [
                    span for span, _ in words[extents[first][0] - 1 : extents[last][1]] if span
                ]
                if covered:
                    final = "absent" if said == "absent" else status
                    yield Finding(name, concept, final, attributes, covered[0][0], covered[-1][1])


def _bare_id(key: str) -> str:
    """`p10/p10000032/s50414267.txt` is the study 50414267."""
    return PurePosixPath(key).name.removesuffix(".txt").removeprefix("s")
