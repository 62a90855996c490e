"""Wording that presumes an earlier study."""

import re
from functools import lru_cache

_STUDY = (
    r"(?:stud(?:y|ies)|exam\w*|radiographs?|films?|x-?rays?|x-xxxx|imaging|images?|cts?|scans?)"
)
_EARLIER = r"(?:priors?|previous|preceding|earlier|last|recent)"

COMPARISON = re.compile(
    rf"""\b(?:
        stable | stability | unchanged | again | redemonstrat\w+ | re-demonstrat\w+ | reidentified
        | persist(?:s|ent|ently|ing)? | remains? | continues? | continued | no\ longer
        | improv(?:ed|ing|ement) | worsen(?:ed|ing) | resolv(?:ed|ing) | progress(?:ed|ion)
        | increasing | decreasing | development\ of | on\ (?:the\ )?comparison
        | new | newly | interval | previously | yesterday | removed | withdrawn | repositioned
        | (?:has|have)\ (?:\w+\ )?(?:increased|decreased|changed|developed|cleared|grown)
        | (?:increased|decreased)\ in\ (?:size|extent|severity)
        | (?:no|without|little)\ (?:(?:significant|appreciable|substantial|relevant)\ )?changed?
        | (?:is|are|appears?)\ (?:\w+\ )?(?:smaller|larger|worse)(?!\ than|\ on)
        | not\ (?:\w+ly\ )?changed
        | (?:compared?|comparison|similar|relative)\ (?:\w+\ ){{0,3}}(?:to|with)\ (?:the\ )?
          (?:{_EARLIER}|{_STUDY}|xxxx)
        | (?:since|from|than|on|as)\ (?:the\ )?(?:most\ )?(?:{_EARLIER}|before)
          (?=\ *(?:[.,;]|$)|\ (?:\w+\ )?{_STUDY})
        | {_EARLIER}\ (?:\w+\ )?{_STUDY}
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
"""Wording that presumes an earlier study. "Prior surgery" does not."""

# Words that say there is no earlier study, or that ask for one or for a later one.
_NO_CLAIM = re.compile(
    rf"\bno (?:(?:{_EARLIER}|comparison) (?:\w+ )?(?:{_STUDY}|available|for)|comparisons?|priors)"
    r"|\b(?:recommend|suggest(?:ed)?\b|advis|consider\b|follow.?up|if available|unavailable"
    r"|would be|correlat|to (?:document|ensure|confirm|assess))",
    re.IGNORECASE,
)


def compares(text: str) -> bool:
    """Whether a report claims a comparison with an earlier study."""
    return any(map(_sentence_compares, re.split(r"[.;]", text)))


@lru_cache(1 << 16)
def _sentence_compares(sentence: str) -> bool:
    if aside := _NO_CLAIM.search(sentence):  # only the clauses before it can claim anything
        sentence = sentence[: aside.start()].replace(" and ", ",").rpartition(",")[0]
    return bool(COMPARISON.search(sentence))
