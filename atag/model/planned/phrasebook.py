"""A radiologist's words for a finding at each grade. The extractor reads every sentence back."""

import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from importlib.resources import files

from msgspec import structs

from atag.certainty import Grade
from atag.extract.extractor import Extractor
from atag.model.planned.relations import Relations
from atag.model.planned.report_plan import PlannedFinding

PHRASES = tomllib.loads((files(__package__) / "phrasebook.toml").read_text(encoding="utf-8"))
LATERAL_ONLY = "Lateral view only."
NOTHING_TO_SAY = "The model reports nothing, and rules nothing out."

_VERBS: dict[Grade, tuple[str, str]] = {
    "stated": ("is", "are"),
    "probable": ("is probably", "are probably"),
    "possible": ("may be", "may be"),
}
_HEDGES: dict[Grade, str] = {"stated": "", "probable": "probable", "possible": "possible"}
_CAUSES: dict[Grade, str] = {
    "stated": ", reflecting",
    "probable": ", probably reflecting",
    "possible": ", which could reflect",
}
IMPLIED_ATTRIBUTES = frozenset({"lung", "prominent"})
"""They add nothing to "lung opacity" or "prominent interstitial markings"."""

Findings = Sequence[PlannedFinding]


def listing(names: Sequence[str], conjunction: str) -> str:
    """Such as "a, b or c"."""
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if names[1:] else names[0]


class Phrasebook:
    """Each call takes findings of one grade, and then any causes of the first."""

    def __init__(self, relations: Relations, extractor: Extractor) -> None:
        self._relations, self._read = relations, lru_cache(1 << 14)(extractor.findings)

    def describe(self, findings: Findings, form: int = 0) -> str | None:
        """A sentence for the Findings section, or None if several findings do not fit in one.

        Odd and even `form`s are built differently, so that sentences in a row do not drone.
        """
        return self._sound(findings, partial(self._descriptions, inverted=form % 2 == 1))

    def sum_up(self, findings: Findings) -> str | None:
        """A sentence for the Impression, about one process: a sign, its causes, or both."""
        return self._sound(findings, self._summaries)

    def _sound(self, findings: Findings, word: Callable[[Findings], Iterator[str]]) -> str | None:
        """Detail is given up before the finding is: a user's own term may not read back at all."""
        text = ""
        for version in [findings] if findings[1:] else self._plainer(findings[0]):
            for words in word(version):
                text = f"{words[0].upper()}{words[1:]}."
                if self._says(text, version):
                    return text
        return None if findings[1:] else text

    def _plainer(self, finding: PlannedFinding) -> Iterator[Findings]:
        for kept in ("side place size pattern change", "side place", "side", ""):
            attributes = [b for kind, b in self._typed(finding).items() if kind in kept.split()]
            yield [structs.replace(finding, attributes=tuple(attributes), explains=None)]

    def _says(self, text: str, findings: Findings) -> bool:
        """Just these findings, hedged if they should be. A cause takes its sign's attributes."""
        read = {found.abnormality: found for found in self._read(text)}
        if read.keys() != {finding.name for finding in findings}:
            return False
        for finding in findings:
            found, wanted = read[finding.name], set(finding.attributes)
            differing = {attribute.name for attribute in found.attributes} ^ wanted
            if finding is not findings[-1]:  # a place that they share is named last
                differing -= wanted & set(findings[-1].attributes)
            if found.status != ("present" if finding.certainty == "stated" else "uncertain"):
                return False
            if not finding.explains and differing - IMPLIED_ATTRIBUTES:
                return False
        return True

    def _descriptions(self, findings: Findings, *, inverted: bool) -> Iterator[str]:
        subjects, causes = self._split(findings)
        first = subjects[0]
        verbs = _VERBS[first.certainty]
        if len(subjects) == 1 and first.name in PHRASES["predicates"]:
            organ, is_plural, state = PHRASES["predicates"][first.name]
            degree = [PHRASES["adverbs"][b] for b in first.attributes if b in PHRASES["adverbs"]]
            yield " ".join([organ, verbs[is_plural], *degree, state]) + causes
        for renamed in (True, False):
            phrases = [self._phrase(finding, article=True, renamed=renamed) for finding in subjects]
            if len({phrase.partition(" of the ")[2] for phrase in phrases}) == 1:  # one place
                phrases[:-1] = [phrase.partition(" of the ")[0] for phrase in phrases[:-1]]
            if (inverted or subjects[1:]) and not causes:  # a hedge at the end covers a whole list
                verb = verbs[len(subjects) > 1 or self._is_plural(first)]
                yield f"{listing(phrases, 'and')} {verb} present"
            yield f"there {verbs[self._is_plural(first)]} {listing(phrases, 'and')}{causes}"

    def _summaries(self, findings: Findings) -> Iterator[str]:
        subjects, causes = self._split(findings)
        first, hedge = subjects[0], _HEDGES[subjects[0].certainty]
        for renamed in (True, False):
            others = [self._noun(finding, renamed) for finding in subjects[1:]]
            phrase = self._phrase(first, article=False, renamed=renamed)
            words = listing([phrase, *others], "or" if hedge else "and")
            if not hedge and self._relations.site(first.name) == "device":
                yield f"{words} in place"
            yield f"{hedge} {words}{causes}".lstrip()

    def _split(self, findings: Findings) -> tuple[Findings, str]:
        """The subjects of the sentence, and the clause that offers the causes of the first."""
        causes = [finding for finding in findings if finding.explains == findings[0].name]
        clause = ""
        for grade, link in _CAUSES.items():
            if names := [self._noun(c, renamed=True) for c in causes if c.certainty == grade]:
                opening = f", or {grade[:-1]}y" if clause else link  # "probably" or "possibly"
                clause += f"{opening} {listing(names, 'and' if grade == 'stated' else 'or')}"
        return [finding for finding in findings if finding not in causes], clause

    def _phrase(self, finding: PlannedFinding, *, article: bool, renamed: bool) -> str:
        """Such as "a small left basilar opacity", or "degenerative changes of the spine"."""
        typed = self._typed(finding)
        side, place = typed.get("side", ""), typed.get("place", "")
        if not place and finding.name == "opacity" and renamed:
            place = "lung"
        if (
            side in ("left", "right")
            and not place
            and self._relations.site(finding.name) == "device"
        ):
            side += "-sided"
        before = [typed.get(kind, "") for kind in ("size", "change", "pattern")]
        after, link = "", "of" if self._relations.site(finding.name) in ("bone", None) else "in"
        if (side, place) == ("bilateral", "base"):
            before.append("bibasilar")
        elif not place or place in PHRASES["adjectives"]:
            before += [side, PHRASES["adjectives"].get(place, "")]
        elif side == "bilateral" or "spine" in place:
            before.append(side)
            after = f"{link} the {place}"
        else:
            after = f"{link} the {side} {place}"
        words = " ".join(f"{' '.join(before)} {self._noun(finding, renamed)} {after}".split())
        if article and self._is_countable(finding.name) and not self._is_plural(finding):
            return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"
        return words

    def _noun(self, finding: PlannedFinding, renamed: bool) -> str:
        name = finding.name
        if renamed and (other := PHRASES["renamed"].get(name) or PHRASES["plural"].get(name)):
            return str(other)
        if name in PHRASES["plural"] or not self._is_plural(finding):
            return name
        regular = name[:-1] + "ies" if name.endswith("y") else name + "e" * name.endswith("s") + "s"
        return str(PHRASES["irregular_plurals"].get(name, regular))

    def _is_countable(self, name: str) -> bool:
        is_device = self._relations.site(name) == "device" and name not in PHRASES["uncountable"]
        return is_device or name in PHRASES["countable"]

    def _is_plural(self, finding: PlannedFinding) -> bool:
        is_several = not set(finding.attributes).isdisjoint(PHRASES["several"])
        return finding.name in PHRASES["plural"] or (
            is_several and self._is_countable(finding.name)
        )

    def _typed(self, finding: PlannedFinding) -> dict[str, str]:
        return {self._relations.attribute_type(b) or "": b for b in finding.attributes}
