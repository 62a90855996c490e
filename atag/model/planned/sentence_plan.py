"""What one sentence says, in the lexicon's names. The decoder is given a plan, and held to it."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from msgspec import Struct

from atag.extract.extractor import Extractor
from atag.types import Section

WHOLE_CHEST = "chest"
WORDING = tomllib.loads((files("atag.model.planned") / "wording.toml").read_text(encoding="utf-8"))


class SentencePlan(Struct, frozen=True, order=True, omit_defaults=True):
    section: Section
    asserts: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    denies: tuple[str, ...] = ()
    clears: tuple[str, ...] = ()
    """The sites that it calls normal."""
    acute: bool = False
    """Whether it rules out only acute disease there."""

    @property
    def terms(self) -> list[str]:
        """Its parts, the section first. The decoder has a vector for each."""
        roles = {
            "in": (self.section,),
            "asserts": self.asserts,
            "with": self.attributes,
            "denies": self.denies,
            "clears": self.clears + ("acute",) * self.acute,
        }
        return [f"{role} {name}" for role, names in roles.items() for name in names]


def read_plan(sentence: str, section: Section, extractor: Extractor) -> SentencePlan | None:
    """None for a sentence that doubts a finding, or says nothing about the chest."""
    findings = extractor.findings(sentence)
    if any(finding.status == "uncertain" for finding in findings):
        return None
    present = [finding for finding in findings if finding.status == "present"]
    denied = {finding.abnormality for finding in findings if finding.status == "absent"}
    clears: tuple[str, ...] = ()
    if _any_of(WORDING["normal"]).search(sentence):
        clears = sites_named(sentence) or (() if denied else (WHOLE_CHEST,))
    if not findings and not clears:
        return None
    return SentencePlan(
        section,
        asserts=tuple(sorted(finding.abnormality for finding in present)),
        attributes=tuple(sorted({b.name for finding in present for b in finding.attributes})),
        denies=tuple(sorted(denied)),
        clears=clears,
        acute=bool(clears and _any_of(WORDING["acute"]).search(sentence)),
    )


def sites_named(text: str) -> tuple[str, ...]:
    return tuple(site for site, words in WORDING["sites"].items() if _any_of(words).search(text))


@cache
def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
