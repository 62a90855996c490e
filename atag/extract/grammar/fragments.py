"""Phrases without a finding: each joins a neighbour, or repeats its finding for another side.

Each `_join` returns whether the fragment was used up.
"""

from atag.extract.finding import FindingAttribute
from atag.extract.grammar.phrase import VERDICTS, Phrase
from atag.extract.rulebook import listed

_MOST_ATTRIBUTES = 24  # far above any real phrase; keeps the work linear
_MOST_LABELS = 4  # as in "Nodule, mass or lesion: none"
_LISTING = ("and", "or", "comma")


def _lacking(phrase: Phrase, lender: list[FindingAttribute], *types: str) -> list[FindingAttribute]:
    """The lender's attributes of those types that the phrase has none of."""
    wanted = set(types) - {attribute.type for attribute in phrase.attributes}
    return [attribute for attribute in lender if attribute.type in wanted]


def _is_topic(label: Phrase, body: Phrase) -> bool:
    """Whether a finding before a colon is only a heading, as in "Effusion: no effusion"."""
    if not label.head or label.lead or label.of_type("side", "size", "change"):
        return False
    general = label.is_among(listed("general_devices"))
    if body.head:
        return general or label.head.site != "device" or label.head.concept == body.head.concept
    return body.empty or (general and not label.before and body.lead != "absent")


def _drop_topics(phrases: list[Phrase]) -> None:
    for index, body in enumerate(phrases):
        if body.link == "colon":
            for label in reversed(phrases[max(index - _MOST_LABELS, 0) : index]):
                if _is_topic(label, body):
                    label.head = None
                if label.link not in _LISTING:
                    break


def _leads_into(fragment: Phrase, phrase: Phrase, previous: Phrase | None) -> bool:
    """Whether a fragment belongs to the phrase after it, rather than to the finding before."""
    opens = previous is None or fragment.link in ("break", "there", "with", "infers")
    answers = previous is not None and fragment.link == "colon"
    if phrase.link == "colon" or answers:
        return not answers
    if fragment.has("in") and not fragment.has_verb and not fragment.lead:  # "on the left, ..."
        opens = opens or (fragment.comma and fragment.link == "and" and phrase.has("a"))
        return phrase.link == "there" or (phrase.link == "comma" and opens)
    if not (last := fragment.last.attribute):
        return False
    if phrase.lead:  # "a small left but no right effusion"
        parallel = last.type == "side" or (phrase.link == "and" and bool(phrase.of_type("place")))
        side = fragment.of_type("side")[-1:]
        contrast = parallel and bool(side) and phrase.of_type("side") not in ([], side)
        return contrast and phrase.head is not None and not fragment.has("in", "verb", "verbs")
    predicate = fragment.has_verb and not fragment.lead and fragment.link != "there"
    if predicate or phrase.link not in (*_LISTING, "versus"):
        return False
    if previous is None or opens or fragment.lead:  # "patchy and streaky opacities"
        return phrase.link != "comma" or not fragment.subject
    alike = any(attribute.type == last.type for attribute in phrase.before)
    return alike and not phrase.comma and not (previous.has("located") and fragment.link == "and")


def _join_forward(fragment: Phrase, phrase: Phrase) -> bool:
    side, next_side = fragment.of_type("side"), phrase.of_type("side")
    differs = bool(next_side) and side != next_side
    if phrase.link == "colon" or fragment.has("in"):  # "Left lung: ...", "on the left, ..."
        if not phrase.is_among(listed("unsided")) and not (side and differs):
            phrase.before[:0] = fragment.before[:_MOST_ATTRIBUTES]
        phrase.link = fragment.link if phrase.link == "colon" and not phrase.head else "break"
        return True
    if phrase.head and differs and (side or fragment.last.type == "place"):
        shared = _lacking(fragment, phrase.attributes, "place", "pattern")
        phrase.before += _lacking(phrase, fragment.before, "size", "change", "pattern")
        fragment.after += shared + _lacking(fragment, phrase.after, "change")
        fragment.head = phrase.head  # "moderate right and small left effusions"
        if not phrase.lead and not (fragment.lead and phrase.has("a")):
            phrase.link = "twin"
        return False
    phrase.before[:0] = fragment.before[:_MOST_ATTRIBUTES]
    phrase.link, phrase.comma = fragment.link, fragment.comma
    phrase.lead, phrase.cue = fragment.lead, fragment.cue
    phrase.roles |= fragment.roles
    return True


def _has_own_topic(fragment: Phrase, target: Phrase) -> bool:
    """Whether a fragment is about something else, as in "effusion, heart size is stable"."""
    if target.head and target.head.denied:
        return True
    if fragment.link == "likewise":
        return True
    if fragment.link == "break" and target.lead == "absent" and fragment.last.unnamed:
        return True  # "no pneumothorax but a paraspinal bulge"
    if fragment.link == "there":
        return not fragment.of_type("change")
    if not fragment.subject or fragment.link in ("adjoins", "colon") or fragment.has("tip"):
        return False
    if fragment.has_verb or fragment.lead or fragment.of_type("change"):
        return True
    organ = any(attribute.name in listed("organs") for attribute in fragment.before)
    sided = not organ and fragment.of_type("side") and target.of_type("place")
    if fragment.link == "and" and (target.has("located") or sided):  # "left base and lingula"
        return False
    return fragment.link in ("and", "break") or (organ and not fragment.has("in"))


def _cue_looks_back(fragment: Phrase, target: Phrase) -> bool:
    """Whether a fragment's cue is about the finding before it."""
    if fragment.cue in VERDICTS:
        return True
    if fragment.cue in ("no", "loss") and fragment.last.type == "side" and target.of_type("side"):
        return True  # "small right, no left"
    if fragment.cue == "not" and fragment.last.type == "side" and target.of_type("side"):
        return not target.lead and not target.verdict and not target.of_type("change")
    if fragment.link == "colon":  # "Pneumothorax: no"
        return fragment.cue != "if" and (fragment.lead == "absent" or not fragment.has("word"))
    located = fragment.before and fragment.cue == "maybe" and not fragment.has("sighted")
    located = located or fragment.roles >= {"affirm", "in"}  # "probably ends in the atrium"
    described = located or fragment.of_type("pattern", "change", "size")
    bare = not described and not fragment.has("word", "near", "cause")  # "... may be present"
    return bare and fragment.lead == "uncertain" and fragment.link in ("adjoins", "comma")


def _join_back(fragment: Phrase, target: Phrase) -> bool:
    if fragment.has("tip"):
        target.after += fragment.of_type("place")
        target.roles.add("affirm")
        return True
    if fragment.cue == "maybe" and fragment.before and fragment.roles <= {"in", "the", "verb"}:
        fragment.lead = None  # "probably in the lingula" doubts only the place
    if fragment.lead and not _cue_looks_back(fragment, target):
        return False

    side, target_side = fragment.of_type("side"), target.of_type("side")
    repeats = side and (fragment.lead == "absent" or fragment.has("one"))  # "with a small left one"
    if fragment.link in ("with", "there", "infers") and not repeats:
        target.after += fragment.of_type("change")  # "with slight improvement"
        if fragment.has("in") and not target.of_type("side", "place"):
            target.after += fragment.of_type("side", "place")
        return False
    if target.lead == "absent" and fragment.lead == "uncertain" and fragment.of_type("size"):
        fragment.head = target.head  # "no large effusion, though a trace is possible"
        return False
    if side and target_side and side[0] != target_side[0]:
        if target_side[0].name == "bilateral" and fragment.before == side and not fragment.lead:
            return True  # "bilateral effusions, worse on the left"
        apart = fragment.lead or fragment.has_verb or target.verdict or fragment.link == "break"
        apart = apart or (target.lead == "absent" and fragment.has("one"))
        fragment.before += _lacking(fragment, target.before, "pattern")
        fragment.head, fragment.link = target.head, "break" if apart else "twin"
        return False
    _merge(fragment, target)
    return fragment.link != "versus" and fragment.cue != "maybe"


def _is_back(fragment: Phrase, target: Phrase) -> bool:
    """As in "had resolved, and has recurred", or "was withdrawn, and ends in the axilla"."""
    device = target.head is not None and target.head.site == "device"
    placed = device and fragment.has("in") and fragment.has("verb", "affirm")
    return placed or (fragment.has_verb and fragment.last.name == "recurrent")


def _merge(fragment: Phrase, target: Phrase) -> None:
    if len(target.after) < _MOST_ATTRIBUTES:
        target.after += fragment.before
    if fragment.lead and (target.verdict, fragment.lead) != ("absent", "uncertain"):
        target.verdict = fragment.lead
    elif _is_back(fragment, target):
        target.verdict = None
    if fragment.cue == "none" and target.link == "twin":  # "left, small, right, none"
        target.link = "break"
    target.roles |= fragment.roles & {"verb", "verbs", "affirm"}
    if fragment.link == "colon":
        target.roles.add("answered")


def resolve_fragments(phrases: list[Phrase]) -> list[Phrase]:
    """The phrases that remain. Those still without a finding may bound the reach of a cue."""
    _drop_topics(phrases)
    if all(phrase.head for phrase in phrases):
        return phrases
    last_finding = max((index for index, phrase in enumerate(phrases) if phrase.head), default=0)
    kept: list[Phrase] = []
    for index, (phrase, following) in enumerate(
        zip(phrases, [*phrases[1:], Phrase()], strict=True)
    ):
        previous = kept[-1] if kept and kept[-1].head else None
        onward = index < last_finding or following.link == "colon"
        if phrase.head:
            used = False
        elif onward and _leads_into(phrase, following, previous):
            used = _join_forward(phrase, following)
        elif previous and not _has_own_topic(phrase, previous):
            used = _join_back(phrase, previous)
        else:
            used = False
        if not used:
            kept.append(phrase)
    return kept
