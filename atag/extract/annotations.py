"""Findings from annotations: IU's MeSH codes (section 4.1 of the paper), or labels and boxes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from msgspec.structs import replace

from atag.extract.finding import Finding, FindingAttribute, Status
from atag.extract.grammar.linking import informative
from atag.extract.rulebook import rules
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_phrase, singulars


def _concepts(names: Iterable[str], lexicon: Lexicon) -> list[str]:
    found: list[str] = []
    for name in names:
        phrase = normal_phrase(name)
        forms = (form for form in (phrase, *singulars(phrase)) if form in lexicon.terms)
        found += lexicon.terms.get(next(forms, ""), ())
    return found


def _names(heading: str, qualifiers: list[str]) -> list[str]:
    """A code in the lexicon's words, with what may be its abnormality first."""
    mesh = rules("mesh")
    parts = [heading, *qualifiers]
    for qualifier, abnormality in mesh["qualified"].get(heading, {}).items():
        if qualifier in qualifiers:
            implied = (qualifier, "enlarged", "prominent")
            parts = [abnormality, *(other for other in qualifiers if other not in implied)]
            break
    parts = [mesh["anywhere"].get(part, part) for part in parts]
    return [name for part in parts for name in mesh["names"].get(part, [part])]


def annotated_findings(codes: Sequence[str], lexicon: Lexicon) -> list[Finding]:
    """The findings of codes such as `Pleural Effusion/left/small`.

    Spans index `"\\n".join(codes)`. A code that names no abnormality, such as `normal`, gives none.
    """
    findings = []
    start = 0
    for code in codes:
        heading, *qualifiers = (" ".join(part.lower().split()) for part in code.split("/"))
        if finding := _finding(_names(heading, qualifiers), "present", lexicon):
            findings.append(replace(finding, start=start, end=start + len(code)))
        start += len(code) + 1
    return findings


def label_name(label: str, lexicon: Lexicon) -> str | None:
    """The abnormality that a dataset's label names, as `Pleural_Thickening` or `has_edema` does."""
    phrase = re.sub(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", " ", label).strip().lower()
    phrase = re.sub(r"^(?:has|is|label|chexpert) | (?:label|present)$", "", phrase)
    concepts = _concepts([rules("mesh")["labels"].get(phrase, phrase)], lexicon)
    named = len(concepts) == 1 and concepts[0] in lexicon.abnormalities
    return lexicon.concepts[concepts[0]].name if named else None


class Located(Protocol):
    """A box around a finding."""

    @property
    def abnormality(self) -> str: ...
    @property
    def side(self) -> str | None: ...
    @property
    def zone(self) -> str: ...


def labelled_findings(
    labels: Mapping[str, Status], boxes: Sequence[Located], lexicon: Lexicon
) -> list[Finding]:
    """The findings of a study without a report: one for each box, or else for each label.

    A box gives its side and zone to a finding of the lungs or the pleura. The spans are empty.
    """
    findings = []
    for name, status in labels.items():
        if (bare := _finding([name], status, lexicon)) is None:
            continue
        sided = lexicon.site(bare.concept) in ("lung", "pleura")
        places = {(b.side or "", b.zone): None for b in boxes if sided and b.abnormality == name}
        findings += [_finding([name, *place], status, lexicon) or bare for place in places] or [
            bare
        ]
    return findings


def _finding(names: Iterable[str], status: Status, lexicon: Lexicon) -> Finding | None:
    concepts = _concepts(names, lexicon)
    if not (abnormality := next((c for c in concepts if c in lexicon.abnormalities), None)):
        return None
    name = lexicon.concepts[abnormality].name
    stated = [
        FindingAttribute(lexicon.concepts[concept].name, concept, lexicon.attributes[concept])
        for concept in dict.fromkeys(concepts)
        if concept in lexicon.attributes
    ]
    attributes = informative(stated, name, lexicon.site(abnormality))
    return Finding(name, abnormality, status, attributes, 0, 0)
