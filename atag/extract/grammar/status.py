"""Present, absent or uncertain: how far each cue reaches over the phrases of a statement."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from operator import attrgetter

from atag.extract.grammar.phrase import Phrase
from atag.extract.grammar.symbols import STAND_IN
from atag.extract.rulebook import listed, names, rules
from atag.kg.ontology.lexicon_chest import read_chest_file

_INSEPARABLE = frozenset({"or", "versus", "twin"})
_LOOK_ALIKES = [frozenset(names(group)) for group in rules("findings")["look_alikes"]]
_LEAD, _VERDICT, _LINK, _STATUS = map(attrgetter, ("lead", "verdict", "link", "status"))
_LISTING = ("comma", "and", "adjoins")


@cache
def _seldom_denied() -> frozenset[str]:
    rare = [name for organ in read_chest_file("uncommon").values() for name in organ]
    return listed("seldom_denied").union(rare, [STAND_IN.name])


def _asserts(phrase: Phrase) -> bool:
    """Whether a finding is described as only one that is there would be: "a small left ..."."""
    usual = listed("usual_in_denials")
    return (
        phrase.has("a", "the", "measure", "affirm", "known", "tip", "adjacent")
        or any(m.type not in ("place", "pattern") and m.name not in usual for m in phrase.before)
        or any(m.type in ("change", "size") for m in phrase.after)
    )


def _stands_apart(phrase: Phrase) -> bool:
    """Whether a phrase is unlikely to be one more item of a list that no "or" closes."""
    return (
        _asserts(phrase)
        or any(attribute.name not in listed("usual_in_denials") for attribute in phrase.attributes)
        or phrase.is_among(_seldom_denied())
        or (phrase.head is not None and phrase.head.site == "device")
    )


def _is_item(phrase: Phrase, closer: Phrase | None) -> bool:
    """Whether a phrase belongs to the list that `closer` ends. Every item of "A, B, or C" does."""
    return closer is not None and (closer.comma or not _asserts(phrase))


def _closers(phrases: list[Phrase]) -> list[Phrase | None]:
    """For each phrase in a list that goes on to an "or", the phrase after the "or"."""
    closers: list[Phrase | None] = [None] * len(phrases)
    for index in reversed(range(len(phrases) - 1)):
        phrase, following = phrases[index], phrases[index + 1]
        if not following.lead and not (phrase.head and phrase.has_verb):
            if following.link == "or":
                closers[index] = following
            elif following.link in _LISTING and _is_item(following, closers[index + 1]):
                closers[index] = closers[index + 1]
    return closers


def _is_next_item(source: Phrase, previous: Phrase, phrase: Phrase, closer: Phrase | None) -> bool:
    """Whether a phrase goes on with the list that the cue of `source` began."""
    first, plain_and = previous is source, phrase.link == "and" and not phrase.comma
    concluded = previous.head and not first and previous.has("verb", "verbs", "seen")
    if source.cue == "not" or previous.verdict or concluded:  # "no A or B is seen, C"
        return False
    if source.cue == "loss":  # "removal of the chest tube and the left PICC"
        same_kind = phrase.head and source.head and phrase.head.site == source.head.site
        news = phrase.has("verb", "verbs", "affirm") or phrase.of_type("change")
        if not news and (same_kind or plain_and):
            return phrase.link != "adjoins" or not _stands_apart(phrase)
    if source.cue in ("differential", "past"):
        return not phrase.has_verb and phrase.link != "adjoins"
    if _is_item(phrase, closer) or (closer and source.link == "infers"):  # "no A, B or C"
        return True
    if plain_and and source.link == "infers" and not phrase.has_verb:  # "may represent A and B"
        return not phrase.is_among(listed("seldom_denied"))
    if not previous.head or previous.link == "or" or _stands_apart(phrase) or phrase.verdict:
        return False
    if first and source.has("seen", "located") and phrase.link != "and":  # "no A is seen, B"
        return False
    return not phrase.has("verb") or (phrase.link == "comma" and not first)


def _reaches(source: Phrase, previous: Phrase, phrase: Phrase, closer: Phrase | None) -> bool:
    """Whether the cue of `source`, which covers `previous`, also covers `phrase`."""
    match phrase.link:
        case "like":  # "no acute disease such as pneumonia"
            return not previous.head or not _stands_apart(phrase)
        case "infers":  # "no opacity to suggest pneumonia"
            given = phrase.comma or phrase.has("the", "cause")
            return not given and source.cue in ("no", "maybe")
        case "inside":  # "no consolidation of pneumonia", "favor atelectasis over pneumonia"
            rival = source.cue in ("maybe", "differential") and not phrase.before
            return (rival or previous.has("of")) and not _stands_apart(phrase)
        case "with":  # "may represent a mass with obstructive atelectasis"
            guessed = source.link == "infers" and source.lead == "uncertain"
            return guessed and not phrase.comma and not _stands_apart(phrase)
        case "colon":
            return not previous.head
        case link if link in _LISTING:
            return _is_next_item(source, previous, phrase, closer)
        case link:
            return link in _INSEPARABLE


def _is_still_there(phrase: Phrase) -> bool:
    """As in "the prior CT showed a nodule, which is unchanged"."""
    said_since = any(attribute.type in ("change", "size") for attribute in phrase.after)
    compared = any(a.type == "change" and a.name not in listed("ages") for a in phrase.before)
    return said_since or compared or phrase.has("affirm")


def _spread_leads(phrases: list[Phrase]) -> None:
    source: Phrase | None = None
    for index, (phrase, closer) in enumerate(zip(phrases, _closers(phrases), strict=True)):
        covered = source is not None and _reaches(source, phrases[index - 1], phrase, closer)
        denied_inference = covered and phrase.link == "infers" and phrase.cue == "suggests"
        if phrase.lead and not denied_inference:
            source = phrase
        elif not covered:
            source = None
        if source and source.lead:
            lasts = source.cue in ("past", "treated") and _is_still_there(phrase)
            lasts |= source.cue == "aged" and not phrase.is_among(listed("diagnoses"))
            phrase.status = "present" if lasts else source.lead


def _shares_verdict(phrase: Phrase, following: Phrase, source: Phrase) -> bool:
    """Whether the verdict of `source`, which covers `following`, also covers `phrase`."""
    if phrase.verdict or phrase.lead == "absent" or phrase.has("verb", "verbs", "affirm"):
        return False
    plural, answered = source.has("verbs"), source.has("answered")
    match following.link:
        case "and":  # "A and B have resolved", but not "A, and B has resolved"
            return not source.has("verb") and (plural or answered or not following.comma)
        case "comma":
            in_list = following is not source or answered
        case "adjoins":
            in_list = following is not source and not answered
        case link:
            return link in _INSEPARABLE
    appearance = phrase.is_among(listed("appearances")) and phrase.attributes
    described = appearance or phrase.of_type("side", "size", "change")
    return in_list and (plural or not described)  # not "basal opacity, A or B is possible"


def _spread_verdicts(phrases: list[Phrase]) -> None:
    source: Phrase | None = None
    for index, phrase in reversed(list(enumerate(phrases))):
        if phrase.verdict and phrase.link == "inside" and phrase.has_verb:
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
    if not first.head or not second.head or "device" in (first.head.site, second.head.site):
        return False
    return not any(first.is_among(group) and second.is_among(group) for group in _LOOK_ALIKES)


def _items_before(phrases: list[Phrase], index: int) -> Iterator[Phrase]:
    """The earlier items of "A, B, or C", but not the appearance that they explain."""
    while phrases[index].link == "comma":
        index -= 1
        phrase = phrases[index]
        if phrase.link == "or" or _stands_apart(phrase) or phrase.is_among(listed("appearances")):
            return
        yield phrase


def _doubt_alternatives(phrases: list[Phrase]) -> None:
    unchanged = False  # "no change in A, B or C" offers no choice
    for index, (first, second) in enumerate(pairwise(phrases)):
        if first.before or first.after:
            unchanged = any(attribute.name == "unchanged" for attribute in first.before)
        choice = second.link == "or" and not unchanged
        rivals = choice and (first.has("either") or _are_rivals(first, second))
        twins = second.link == "twin" and first.status == "uncertain"
        if rivals or twins or second.link == "versus":
            listed_too = _items_before(phrases, index) if rivals and second.comma else ()
            for phrase in (*listed_too, first, second):
                if phrase.status == "present":
                    phrase.status = "uncertain"


def assign_status(phrases: list[Phrase]) -> None:
    if any(map(_LEAD, phrases)):
        _spread_leads(phrases)
    if any(map(_VERDICT, phrases)):
        _spread_verdicts(phrases)
    if "present" in map(_STATUS, phrases) and not _INSEPARABLE.isdisjoint(map(_LINK, phrases)):
        _doubt_alternatives(phrases)
    for first, second in pairwise(phrases):
        if second.link == "likewise" and first.head:  # "A has resolved, as has B"
            second.status = second.lead or second.verdict or first.status
    for phrase in phrases:
        if phrase.head and phrase.head.denied:
            phrase.status = "absent"
