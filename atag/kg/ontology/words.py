"""Words in the one form by which terms and report text are compared."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import product

WORD = re.compile(
    r"""(
        [0-9A-Za-zµÀ-ÖØ-öø-\u1fff\u3040-\ud7ff\ufb00-\ufb06\xad]++   # \w is a third slower
      | [,;/?()>+=]
      | :(?: (?<!\d:) | (?!\d) )                       # not in a time of day
      | [-–—] (?<![^\s(].) [-–—]? (?![^\s)])           # a dash, not a hyphen
    )""",
    re.VERBOSE,
)
"""A word, or a mark that matters to grammar."""

_BRITISH = {
    "oedem": "edem",
    "oesoph": "esoph",
    "haem": "hem",
    "aetio": "etio",
    "paed": "ped",
    "aemi": "emi",
    "isation": "ization",
    "lised": "lized",
    "umour": "umor",
    "goitre": "goiter",
    "calibre": "caliber",
    "metre": "meter",
    "avour": "avor",
}
_BRITISH_PART = re.compile("|".join(_BRITISH))
_PLURAL_ENDINGS = (
    ("sis", "ses"),
    ("ax", "aces"),
    ("us", "i"),
    ("um", "a"),
    ("a", "ae"),
    ("y", "ies"),
    ("ss", "sses"),
    ("ch", "ches"),
)


def normal_form(word: str) -> str:
    """The word in lower case and American spelling."""
    folded = unicodedata.normalize("NFKC", word).casefold().replace("\N{SOFT HYPHEN}", "")
    return _BRITISH_PART.sub(lambda part: _BRITISH[part[0]], folded)


def normal_phrase(phrase: str) -> str:
    return " ".join(map(normal_form, WORD.findall(phrase)))


def plurals(phrase: str) -> list[str]:
    """The plurals, English and Latin, that a phrase may have. Some are no words, and harmless."""
    irregular = [
        phrase.removesuffix(one) + many for one, many in _PLURAL_ENDINGS if phrase.endswith(one)
    ]
    return [phrase + "s", *irregular] if len(phrase) > 2 else []


def singulars(phrase: str) -> list[str]:
    """The phrases that this one may be the plural of."""
    endings = (("", "s"), *_PLURAL_ENDINGS)
    return [phrase.removesuffix(many) + one for one, many in endings if phrase.endswith(many)]


def expand(patterns: str) -> Iterator[str]:
    """The phrases that a data file's list stands for.

    Commas part the patterns, `a|b` is a choice of words, and `a?` is optional.
    """
    for pattern in patterns.split(","):
        choices = [
            [*word[:-1].split("|"), ""] if word.endswith("?") and word != "?" else word.split("|")
            for word in pattern.split()
        ]
        for words in product(*choices):
            if phrase := " ".join(filter(None, words)):
                yield phrase
