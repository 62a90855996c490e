"""Phrases without a finding: each joins a neighbour, or repeats its finding for the other side."""

from atag.extract.finding import Modifier
from atag.extract.phrases import Phrase
from atag.extract.rulebook import listed

_MOST_ATTRIBUTES = 24  # far above any real phrase; keeps the work linear


def _lacking(phrase: Phrase, lender: list[Modifier], *types: str) -> list[Modifier]:
    """The lender's attributes of those types that the phrase has none of."""
    wanted = set(types) - {modifier.type for modifier in phrase.attributes}
    return [modifier for modifier in lender if modifier.type in wanted]


def _is_heading(label: Phrase, body: Phrase) -> bool:
    """Whether a finding before a colon is only a topic, as in "Effusion: no effusion"."""
    if not label.head or label.lead or label.of_type("side", "size", "change"):
        return False
    if not body.head:
        return not body.roles  # a field left empty
    same = label.head.concept == body.head.concept
    return same or label.head.site != "device" or label.head.name in listed("general_devices")


def _drop_headings(phrases: list[Phrase]) -> None:
    for index, body in enumerate(phrases):
        if body.link != "colon":
            continue
        answered = body.lead == "absent" and not body.head
        for label in reversed(phrases[max(index - 4, 0) : index]):
            general = label.head and label.head.name in listed("general_devices") and not answered
            if _is_heading(label, body) or (general and not label.before):
                label.head = None
            if label.link not in ("and", "or", "comma"):
                break


def _contrasts(fragment: Phrase, phrase: Phrase) -> bool:
    """Whether the two are as in "a small left but no right effusion"."""
    sides = fragment.last.type == "side" and phrase.of_type("side") not in (
        [],
        [fragment.last.modifier],
    )
    return bool(sides and phrase.head and phrase.lead and "in" not in fragment.roles)


def _leads_into(fragment: Phrase, phrase: Phrase, previous: Phrase | None) -> bool:
    """Whether a fragment belongs to the phrase after it."""
    opens = previous is None or fragment.link in ("break", "there", "with", "infers")
    if phrase.link == "colon":
        return opens or fragment.link != "colon"
    if previous and fragment.link == "colon":
        return False
    if "in" in fragment.roles and not fragment.has_verb and not fragment.lead:
        return phrase.link in ("comma", "there") and (opens or phrase.link == "there")
    if _contrasts(fragment, phrase) and not fragment.has_verb:
        return True
    if (
        not fragment.last.modifier
        or phrase.lead
        or phrase.link not in ("and", "or", "comma", "versus")
    ):
        return False
    if fragment.has_verb and not fragment.lead and fragment.link != "there":
        return False
    if opens or fragment.lead:
        return phrase.link != "comma" or not fragment.subject
    assert previous is not None
    alike = any(modifier.type == fragment.last.modifier.type for modifier in phrase.before)
    continues_location = "located" in previous.roles and fragment.link == "and"
    return alike and not phrase.comma and not continues_location


def _join_forward(fragment: Phrase, phrase: Phrase) -> bool:
    """Merge a fragment into the next phrase, or else give it that phrase's finding."""
    side, other_side = fragment.of_type("side"), phrase.of_type("side")
    if phrase.link == "colon" or "in" in fragment.roles:  # a heading, or "on the left, ..."
        if not (phrase.head and phrase.head.name in listed("unsided")) and (
            not other_side or not side or side == other_side
        ):
            phrase.before[:0] = fragment.before[:_MOST_ATTRIBUTES]
        phrase.link = fragment.link if phrase.link == "colon" and not phrase.head else "break"
        return True
    if (
        phrase.head
        and other_side
        and side != other_side
        and (side or fragment.last.type == "place")
    ):
        shared = _lacking(fragment, phrase.attributes, "place", "pattern")
        phrase.before += _lacking(phrase, fragment.before, "size", "change", "pattern")
        fragment.after += shared + _lacking(fragment, phrase.after, "change")
        fragment.head = phrase.head
        if not phrase.lead and not (fragment.lead and "a" in phrase.roles):
            phrase.link = "twin"
        return False
    phrase.before[:0] = fragment.before[:_MOST_ATTRIBUTES]
    phrase.link, phrase.comma = fragment.link, fragment.comma
    phrase.lead, phrase.cue = fragment.lead, fragment.cue
    phrase.roles |= fragment.roles
    return True


def _verdict_of(fragment: Phrase) -> bool:
    """Whether a fragment's cue is about the finding before it: "pneumonia is possible"."""
    if fragment.cue in ("gone", "unseen", "none", "excluded", "doubted", "unread"):
        return True
    if fragment.link == "colon":
        return fragment.cue != "if" and (fragment.lead == "absent" or "word" not in fragment.roles)
    located = fragment.before and fragment.cue == "maybe" and "sighted" not in fragment.roles
    described = located or fragment.of_type("pattern", "change", "size")
    bare = fragment.roles.isdisjoint(("word", "near", "cause")) and not described
    return bare and fragment.lead == "uncertain" and fragment.link in ("none", "comma")


def _has_own_topic(fragment: Phrase, target: Phrase) -> bool:
    """Whether a fragment is about something else, as in "effusion, heart size is stable"."""
    if target.head and target.head.denied:
        return True
    if fragment.link == "there":
        return not fragment.of_type("change")
    if not fragment.subject or fragment.link in ("none", "colon") or "tip" in fragment.roles:
        return False
    if fragment.has_verb or fragment.lead or fragment.of_type("change"):
        return True
    if fragment.link == "and" and "located" in target.roles:
        return False
    organ = any(modifier.name in listed("organs") for modifier in fragment.before)
    return fragment.link in ("and", "break") or (organ and "in" not in fragment.roles)


def _join_back(fragment: Phrase, target: Phrase) -> bool:
    """Merge a fragment into an earlier phrase, or else give it that phrase's finding."""
    if _has_own_topic(fragment, target):
        return False
    if "tip" in fragment.roles:
        target.after += fragment.of_type("place")
        target.roles.add("affirm")
        return True
    if (
        fragment.cue == "maybe"
        and fragment.before
        and fragment.roles <= {"said", "in", "the", "verb"}
    ):
        fragment.lead = None  # "probably in the lingula" doubts only the place
    other_side = fragment.cue in ("no", "loss") and fragment.last.type == "side"
    if fragment.lead and not _verdict_of(fragment) and not (other_side and target.of_type("side")):
        return False
    side, target_side = fragment.of_type("side"), target.of_type("side")
    if fragment.link in ("with", "there", "infers") and not (side and fragment.lead == "absent"):
        target.after += fragment.of_type("change")
        if "in" in fragment.roles and not target.of_type("side", "place"):
            target.after += fragment.of_type("side", "place")
        return False

    if target.lead == "absent" and fragment.lead == "uncertain" and fragment.of_type("size"):
        fragment.head = target.head  # "no large effusion, though a trace is possible"
        return False
    if side and target_side and side[0] != target_side[0]:
        if target_side[0].name == "bilateral" and len(fragment.before) == 1 and not fragment.lead:
            return True  # "bilateral effusions, worse on the left"
        independent = (
            fragment.lead or fragment.has_verb or target.verdict or fragment.link == "break"
        )
        fragment.before += _lacking(fragment, target.before, "pattern")
        fragment.head, fragment.link = target.head, "break" if independent else "twin"
        return False
    if len(target.after) < _MOST_ATTRIBUTES:
        target.after += fragment.before
    if fragment.lead and not (target.verdict == "absent" and fragment.lead == "uncertain"):
        target.verdict = fragment.lead
    if fragment.cue == "none" and target.link == "twin":  # "left, small, right, none"
        target.link = "break"
    target.roles |= fragment.roles & {"verb", "verbs", "affirm"}
    if fragment.link == "colon":
        target.roles.add("answered")
    return fragment.link != "versus"


def resolve_fragments(phrases: list[Phrase]) -> list[Phrase]:
    """The phrases that remain. Those still without a finding may bound the scope of a cue."""
    _drop_headings(phrases)
    kept: list[Phrase] = []
    last_finding = max((index for index, phrase in enumerate(phrases) if phrase.head), default=0)
    for index, phrase in enumerate(phrases):
        previous = kept[-1] if kept and kept[-1].head else None
        if not phrase.head:
            onward = index < last_finding or (
                index + 1 < len(phrases) and phrases[index + 1].link == "colon"
            )
            if onward and _leads_into(phrase, phrases[index + 1], previous):
                if _join_forward(phrase, phrases[index + 1]):
                    continue
            elif previous and _join_back(phrase, previous):
                continue
        kept.append(phrase)
    return kept
