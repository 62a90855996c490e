"""Findings from the MeSH codes of the IU collection (section 4.1 of the ATAG paper)."""

from collections.abc import Iterable, Sequence

from atag.extract.finding import Finding, FindingAttribute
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
        concepts = _concepts(_names(heading, qualifiers), lexicon)
        if abnormality := next((c for c in concepts if c in lexicon.abnormalities), None):
            name = lexicon.concepts[abnormality].name
            modifiers = [
                FindingAttribute(
                    lexicon.concepts[concept].name, concept, lexicon.attributes[concept]
                )
                for concept in dict.fromkeys(concepts)
                if concept in lexicon.attributes
            ]
            attributes = informative(modifiers, name, lexicon.site(abnormality))
            findings.append(
                Finding(name, abnormality, "present", attributes, start, start + len(code))
            )
        start += len(code) + 1
    return findings
