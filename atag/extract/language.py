"""Tells a report in another language, in which "kein Pneumothorax" would be a pneumothorax."""

import re

from atag.extract.rulebook import rules


def _as_written(listing: str) -> frozenset[str]:
    return frozenset(word + mark for word in listing.split() for mark in ("", ".", ",", ":"))


_ENGLISH = _as_written(rules("languages")["english"])
_FOREIGN = _as_written(" ".join(rules("languages")["foreign"].values()))
_LATIN = re.compile("[a-z]")
_OTHER_SCRIPT = re.compile(r"[^\W\d\x00-\u024f]")


def is_foreign(text: str) -> bool:
    """Whether a text has more of other languages' letters or common words than of English's."""
    lowered = text.lower()
    if " the " in lowered:
        return False
    if not text.isascii() and len(_OTHER_SCRIPT.findall(text)) > len(_LATIN.findall(lowered)):
        return True
    words = lowered.split()
    foreign = _FOREIGN.intersection(words)
    return bool(foreign) and len(foreign) > len(_ENGLISH.intersection(words))
