"""Attributes that neighbouring findings share, and the attributes that each ends up with."""

from itertools import pairwise

from atag.extract.finding import FindingAttribute
from atag.extract.grammar.phrase import Phrase
from atag.extract.grammar.symbols import Mention
from atag.extract.rulebook import listed

_CHEST = ("lung", "pleura", None)
_ORGANS = frozenset({"lung", "pleura", "heart", "bone"})  # too broad to count as a location


def _location(attributes: list[FindingAttribute]) -> list[FindingAttribute]:
    return [m for m in attributes if m.type in ("side", "place") and m.name not in _ORGANS]


def _lend(location: list[FindingAttribute], lender: Mention, borrower: Phrase) -> None:
    head = borrower.head
    if not head or head.name in listed("unsided") or borrower.of_type("side"):
        return
    if (head.site == "device") != (lender.site == "device") or lender.name in listed("directed"):
        return
    same_region = head.site == lender.site or (head.site in _CHEST and lender.site in _CHEST)
    takes_place = same_region and head.site not in ("pleura", "device")
    takes_place = takes_place and not _location(borrower.attributes)
    borrower.after += [m for m in location if m.type == "side" or takes_place]


def _explains(phrase: Phrase, previous: Mention) -> bool:
    hedged = phrase.status == "uncertain" and phrase.link in ("comma", "adjoins", "colon", "break")
    return phrase.link == "infers" or (hedged and previous.name in listed("appearances"))


def _is_telegraphic(first: Phrase, second: Phrase) -> bool:
    """Whether each finding comes before its place: "nodule right apex granuloma left base"."""
    ahead, behind, earlier = (
        any(attribute.type == "side" for attribute in attributes)
        for attributes in (second.before, second.after, first.after)
    )
    return ahead and behind and not earlier and not second.roles and first.status == "present"


def share_attributes(phrases: list[Phrase]) -> None:
    """Pass on sides and places, as in "left basal atelectasis or scarring"."""
    pairs = list(pairwise(phrase for phrase in phrases if phrase.head))
    for first, second in reversed(pairs):
        assert second.head
        if second.link == "adjoins" and _is_telegraphic(first, second):
            first.after += second.before
            second.before = []
        if second.link in ("or", "versus", "and") and not first.has_verb and not second.lead:
            bare = second.link != "and" or not (second.before or second.comma)
            if bare and not _location(first.attributes):
                _lend(_location(second.after), second.head, first)
            if "verbs" in second.roles and not first.of_type("change"):
                first.after += [m for m in second.after if m.type == "change"]
    for first, second in pairs:
        assert first.head
        listed_together = second.link == "and" or (
            second.link == "comma" and first.lead == "uncertain"
        )
        bare = (
            not second.before and not second.lead and second.roles.isdisjoint(("a", "the", "verb"))
        )
        if (
            second.link in ("or", "versus")
            or "adjacent" in second.roles
            or _explains(second, first.head)
            or (second.link == "adjoins" and first.head.name == "aspiration" and bare)
            or (listed_together and bare and (first.lead or "located" not in first.roles))
        ):
            _lend(_location(first.attributes), first.head, second)


def attributes_of(phrase: Phrase) -> list[FindingAttribute]:
    """A phrase's attributes. Its first side is its side: others belong to landmarks."""
    sides = [m for m in phrase.before if m.type == "side"][-1:] or phrase.of_type("side")[:1]
    if sides and sides[0].name == "bilateral" and any(m.type == "size" for m in phrase.after):
        sides = phrase.of_type("side")[:2]  # "bilateral effusions small on the right"
    return [m for m in phrase.attributes if m.type != "side" or m in sides]


def informative(
    attributes: list[FindingAttribute], name: str, site: str | None
) -> tuple[FindingAttribute, ...]:
    """Each once, and none that only repeats the abnormality, such as a pneumonia's "lung"."""
    distinct = dict.fromkeys(attributes)
    return tuple(m for m in distinct if m.name != site and not name.startswith(m.name))
