"""Present, absent or uncertain: how far each cue reaches over the phrases of a statement."""

from itertools import pairwise

from atag.extract.phrases import Phrase
from atag.extract.rulebook import listed

_ALTERNATIVES = ("or", "versus")
_LISTING = ("comma", "and", "none")
_ASSERTING_ROLES = frozenset({"a", "the", "measure", "affirm", "known", "tip", "adjacent"})


def _asserts(phrase: Phrase) -> bool:
    """Whether a phrase describes its finding as only something that is there would be described."""
    usual = listed("usual_in_denials")
    return (
        not _ASSERTING_ROLES.isdisjoint(phrase.roles)
        or any(m.type != "place" and m.name not in usual for m in phrase.before)
        or any(m.type in ("change", "size") for m in phrase.after)
    )


def _stands_apart(phrase: Phrase) -> bool:
    """Whether a phrase is unlikely to be one more item of an open-ended list."""
    head = phrase.head
    return (
        _asserts(phrase)
        or any(modifier.name not in listed("usual_in_denials") for modifier in phrase.attributes)
        or (head is not None and (head.site == "device" or head.name in listed("seldom_denied")))
    )


def _closed_by_or(phrases: list[Phrase]) -> list[bool]:
    """For each phrase, whether it is in a list that goes on to an "or"."""
    closed = [False] * len(phrases)
    for index in range(len(phrases) - 2, -1, -1):
        following = phrases[index + 1]
        if not following.lead and not (phrases[index].has_verb and phrases[index].head):
            goes_on = following.link in _LISTING and closed[index + 1] and not _asserts(following)
            closed[index] = following.link == "or" or goes_on
    return closed


def _reaches(source: Phrase, previous: Phrase, phrase: Phrase, closed: bool) -> bool:
    """Whether the cue of `source`, which covers `previous`, also covers `phrase`."""
    link = phrase.link
    if link in (*_ALTERNATIVES, "twin"):
        return True
    if link == "like":  # "no acute disease such as pneumonia"
        return not previous.head or not _stands_apart(phrase)
    if link == "infers":
        given = phrase.comma or not phrase.roles.isdisjoint(("the", "cause"))
        return not given and source.cue in ("no", "maybe")
    if link == "inside":  # "no consolidation of pneumonia"
        return "of" in previous.roles and not _stands_apart(phrase)
    if link == "colon":
        return not previous.head
    if link not in _LISTING or source.cue == "not" or previous.verdict:
        return False
    if previous.head and (previous.has_verb or "seen" in previous.roles) and previous is not source:
        return False
    if source.cue == "loss":  # "removal of the chest tube and the left PICC"
        same_kind = phrase.head and source.head and phrase.head.site == source.head.site
        news = phrase.has_verb or phrase.of_type("change") or "affirm" in phrase.roles
        if not news and (same_kind or (link == "and" and not phrase.comma)):
            return link != "none" or not _stands_apart(phrase)
    if closed and not _asserts(phrase):
        return True
    if link == "and" and not phrase.comma and source.link == "infers" and not phrase.has_verb:
        return not (phrase.head and phrase.head.name in listed("seldom_denied"))
    if not previous.head or previous.link == "or" or _stands_apart(phrase) or phrase.verdict:
        return False
    if previous is source and source.head and source.roles & {"seen", "located"} and link != "and":
        return False
    return "verb" not in phrase.roles or (link == "comma" and previous is not source)


def _spread_leads(phrases: list[Phrase]) -> None:
    closed = _closed_by_or(phrases)
    source: Phrase | None = None
    for index, phrase in enumerate(phrases):
        covered = source is not None and _reaches(source, phrases[index - 1], phrase, closed[index])
        denied_inference = covered and phrase.link == "infers" and phrase.cue == "suggests"
        if phrase.lead and not denied_inference:
            source = phrase
        elif not covered:
            source = None
        if source and source.lead:
            phrase.status = source.lead


def _shares_verdict(phrase: Phrase, following: Phrase, source: Phrase) -> bool:
    """Whether the verdict of `source`, which covers `following`, also covers `phrase`."""
    if phrase.verdict or phrase.lead == "absent" or phrase.roles & {"verb", "verbs", "affirm"}:
        return False
    link = following.link
    if link in (*_ALTERNATIVES, "twin"):
        return True
    if link == "and":
        return "verb" not in source.roles and not (following.comma and "verbs" not in source.roles)
    in_list = link in ("comma", "none") and (following is not source or "answered" in source.roles)
    if "answered" in source.roles and link == "none":
        return False
    appearance = phrase.head is not None and phrase.head.name in listed("appearances")
    described = phrase.of_type("side", "size", "change") or (appearance and phrase.attributes)
    return in_list and ("verbs" in source.roles or not described)


def _spread_verdicts(phrases: list[Phrase]) -> None:
    source: Phrase | None = None
    for index in range(len(phrases) - 1, -1, -1):
        phrase = phrases[index]
        if phrase.verdict and phrase.link == "inside" and phrase.has_verb and index:
            outer = phrases[index - 1]  # "the opacity around the tube has resolved"
            if not outer.has_verb and not outer.verdict:
                outer.verdict, phrase.verdict = phrase.verdict, None
        if phrase.verdict:
            source = phrase
        elif source and not _shares_verdict(phrase, phrases[index + 1], source):
            source = None
        if source and source.verdict and phrase.status in ("present", "uncertain"):
            phrase.status = source.verdict


def _are_rivals(first: Phrase, second: Phrase) -> bool:
    if not first.head or not second.head or first.head.site == "device":
        return False
    return not listed("look_alikes").issuperset((first.head.name, second.head.name))


def _doubt_alternatives(phrases: list[Phrase]) -> None:
    unchanged = False  # "no change in A, B or C" offers no choice
    for first, second in pairwise(phrases):
        unchanged = (unchanged and not first.attributes) or any(
            m.name == "unchanged" for m in first.before
        )
        rivals = second.link == "or" and not unchanged and _are_rivals(first, second)
        if rivals or second.link == "versus":
            for phrase in (first, second):
                if phrase.status == "present":
                    phrase.status = "uncertain"
        elif second.link == "twin" and first.status == "uncertain" and second.status == "present":
            second.status = "uncertain"


def assign_status(phrases: list[Phrase]) -> None:
    _spread_leads(phrases)
    _spread_verdicts(phrases)
    _doubt_alternatives(phrases)
    for phrase in phrases:
        if phrase.head and phrase.head.denied:
            phrase.status = "absent"
