"""Words that the rest of their statement puts in another light: an earlier exam, another view."""

from copy import copy

from atag.extract.finding import FindingAttribute
from atag.extract.grammar.phrase import Phrase
from atag.extract.grammar.symbols import PLAIN, Mention, Symbol, marks_of
from atag.extract.rulebook import listed

_BREAK, _PAST, _LOSS, _GONE, _VERSUS = map(Symbol, ("break", "past", "loss", "gone", "versus"))
_UNASSESSED, _DIFFERENTIAL = Symbol("unassessed"), Symbol("differential")
_REACH = 8  # symbols
_JOINTS = frozenset({"comma", "break", "and", "with"})
_RIVALS = frozenset({"mimic", "unknown", "alarming"})
_TRIGGERS = frozenset(
    {"told", "view", "formerly", "than", "retracted", *_RIVALS}  # tags
    | {"lung_resection", "fracture", "differential"}
)
_DATES = frozenset({"exam", "earlier"})
_DESCRIBING = frozenset({"attribute", "in", "of", "the", "finding"})
_WITHIN_A_DEVICE = frozenset({"word", "verb", "verbs", "of", "the", "a", "one", "portion"})
_ALONG_A_DEVICE = frozenset({"left", "right", "upper", "lower", "superior", "inferior", "middle"})


class EarlierSize(FindingAttribute, frozen=True, gc=False):
    """The "large" of "previously large"."""


def _dates_an_exam(symbols: list[Symbol], index: int) -> bool:
    """As "prior" does, and the "of" of "the CT of 2019"."""
    if (
        symbols[index].role in ("of", "near", "in")
        and index
        and symbols[index + 1 : index + 2] == [PLAIN]
    ):
        return not symbols[index - 1].tags.isdisjoint(("exam", "followup"))
    return "earlier" in symbols[index].tags


def _tells_of_earlier_exam(symbols: list[Symbol], index: int) -> bool:
    """As "the prior CT showed" does, and "comparison with the prior CT showed" does not."""
    start = max(index - _REACH, 0)
    before = symbols[start:index]
    earlier = next((i for i in range(len(before)) if _dates_an_exam(before, i)), None)
    if earlier is None or any(s.role in ("finding", "break", "verb") for s in before[earlier:]):
        return False
    if "formerly" in before[-1].tags:  # "previously there was", but "previously demonstrated"
        return symbols[index].role == "there"
    if any("comparing" in symbol.tags for symbol in before):
        return "relative" in before[-1].tags
    return not any(s.role == "comma" and "relative" not in s.tags for s in before[earlier:-1])


def _is_other_view(symbols: list[Symbol], index: int) -> bool:
    """Whether "not seen" is said of one view, when the finding has been seen on another."""
    after, before = symbols[index + 1 : index + 6], symbols[max(index - 2 * _REACH, 0) : index]
    view = next((i for i, symbol in enumerate(after) if "view" in symbol.tags), None)
    if view is None or any(
        s.role not in ("seen", "affirm", "in", "the", "word") for s in after[:view]
    ):
        return False
    if symbols[index].role == "not" and after[0].role == "the":
        return False
    return _was_seen(before, symbols[index + view + 2 : index + 2 * _REACH])


def _was_seen(before: list[Symbol], later: list[Symbol]) -> bool:
    if any(symbol.role in ("prior", "no") for symbol in before):
        return False
    found = max((i for i, symbol in enumerate(before) if symbol.role == "finding"), default=None)
    if found is None:
        return False
    elsewhere = later[1:] if later and later[0].role == "break" else []  # "but shows on the PA"
    if any(symbol.role in ("finding", "no", "not") for symbol in elsewhere):
        elsewhere = []
    return any("view" in s.tags for s in before + elsewhere) or any(
        s.role in _JOINTS for s in before[found:]
    )


def _denies_another_views_finding(symbols: list[Symbol], index: int) -> bool:
    """As in "the lateral does not show the nodule seen on the frontal view"."""
    after = symbols[index + 1 : index + 2 * _REACH]
    roles = [symbol.role for symbol in after]
    if "seen" not in roles[1:] or "finding" not in roles or "prior" in roles:
        return False
    viewed = any("view" in symbol.tags for symbol in symbols[max(index - 4, 0) : index])
    return viewed and any("view" in symbol.tags for symbol in after[roles.index("finding") :])


def _is_earlier(symbols: list[Symbol]) -> bool:
    """Whether they start with "previously" or "on the prior"."""
    rest = (symbol for symbol in symbols[:3] if symbol.role not in ("in", "the"))
    return "earlier" in next(rest, _BREAK).tags


def _was_only_earlier(symbols: list[Symbol], index: int) -> bool:
    """As in "an effusion was present on the prior study", with no word of it now."""
    before, after = symbols[max(index - _REACH, 0) : index], symbols[index + 1 : index + 2 * _REACH]
    if not after or after[0].role != "seen":
        return False
    if symbols[0].role == "in" and _is_earlier(symbols):  # "on the prior study an effusion was ..."
        return len(after) == 1 and not any(s.role in ("no", "break") for s in symbols[:index])
    if not _is_earlier(after[1:]):
        return False
    if any(
        symbol.role in ("the", "no", "comma", "that", "and", "verb", "verbs") for symbol in before
    ):
        return False
    return not any(s.type == "change" or s.role in ("affirm", "change", "verb") for s in after)


def _is_dated(after: list[Symbol]) -> bool:
    """Whether the words after a size put it in the past: "before", "on the last film"."""
    if not after or not after[0].tags.isdisjoint(("comparing", "than")):
        return False
    if after[0].role == "in":
        return _is_earlier(after) or (
            len(after) == 2 and after[1].tags <= _DATES and after[1].unnamed
        )
    closes = len(after) == 1 or after[1].role in _JOINTS
    return closes and (after[0].role == "pending" or "earlier" in after[0].tags)


def _is_superseded(after: list[Symbol]) -> bool:
    """Whether the same finding goes on to another size: "small in June, is now large"."""
    for verb, size, following in zip(after, after[1:], [*after[2:], _BREAK], strict=False):
        if verb.role in ("finding", "one", "there") or verb.type in ("side", "place"):
            break
        if verb.role in ("verb", "verbs") and size.name in listed("grades"):
            return "formerly" not in verb.tags and following.role in _JOINTS
    return False


def _is_earlier_size(symbols: list[Symbol], index: int) -> bool:
    after = symbols[index + 1 : index + 2 * _REACH]
    if _is_dated(after) or _is_superseded(after):
        return True
    for before in reversed(symbols[max(index - 4, 0) : index]):
        if "formerly" in before.tags:
            return True
        if isinstance(before.attribute, EarlierSize):  # "previously small to moderate"
            if (before.name, symbols[index].name) == ("massive", "large"):  # one word
                return True
            return not any(s.role == "near" for s in symbols[max(index - 4, 0) : index])
        if before.role not in ("seen", "a", "the", "word"):
            break
    return False


def _is_of_device(symbols: list[Symbol], index: int) -> bool:
    """Whether a fracture is of a lead or a wire."""
    adjective = not symbols[index].noun
    for step in (1, -1):
        passed: list[Symbol] = []
        for place in range(index + step, index + 6 * step, step):
            if not 0 <= place < len(symbols):
                break
            symbol = symbols[place]
            if symbol.site == "device":
                if step == 1 and (adjective or (passed and passed[0].role == "of")):
                    return True
                bone = any(s.type == "place" for s in symbols[index + 1 : index + 5])
                if step == -1 and (adjective or not passed) and not bone:
                    return True
            if symbol.role not in _WITHIN_A_DEVICE and symbol.name not in _ALONG_A_DEVICE:
                break
            passed.append(symbol)
    return False


def _joins_findings(symbols: list[Symbol], index: int) -> bool:
    ahead = symbols[index + 1 : index + _REACH]
    nouns = (s for s in ahead if s.role not in ("a", "the", "of", "attribute", "measure", "word"))
    return index > 0 and symbols[index - 1].role == next(nouns, _BREAK).role == "finding"


def _offers_mimic(symbols: list[Symbol], index: int) -> bool:
    """Whether an "or" stands between a finding and what may look like one, or is unknown."""
    before = [s for s in symbols[max(index - 4, 0) : index] if s.role != "attribute"][-1:]
    after = [s for s in symbols[index + 1 : index + 5] if s.role not in ("a", "attribute")][:1]
    pair = before + after
    return any(s.unnamed and s.tags & _RIVALS for s in pair) and any(
        s.role == "finding" for s in pair
    )


def _with_subject_first(symbols: list[Symbol]) -> list[Symbol]:
    """ "The differential for the opacity is ..." as "the opacity; differential ..."."""
    roles = [symbol.role for symbol in symbols]
    start = roles.index("differential")
    if roles[start + 1 : start + 3] not in (["word", "the"], ["of", "the"], ["word", "a"]):
        return symbols
    rest = range(start + 3, len(roles))
    subject = next((i for i in rest if roles[i] == "finding"), len(roles))
    verb = next((i for i in rest if i > subject and roles[i] not in _DESCRIBING), None)
    if verb is None or roles[verb] not in ("word", "verb", "verbs", "colon"):
        return symbols
    subject_words = symbols[start + 2 : verb]
    return [*symbols[:start], _BREAK, *subject_words, _BREAK, _DIFFERENTIAL, *symbols[verb + 1 :]]


def _is_withdrawable(symbol: Symbol) -> bool:
    return symbol.role == "finding" and symbol.site != "device"


def in_context(symbols: list[Symbol], hardware_failure: Symbol | None) -> list[Symbol]:
    """The symbols as the grammar should take them. `symbols` is changed along the way."""
    keys = marks_of(symbols)
    if keys.isdisjoint(_TRIGGERS) and len(keys & listed("grades")) < 2:
        return symbols
    if "differential" in keys:
        symbols = _with_subject_first(symbols)
    result: list[Symbol] = []
    skipping = False
    for index, symbol in enumerate(symbols):
        if skipping:
            skipping = "view" not in symbol.tags
        elif "told" in symbol.tags and _tells_of_earlier_exam(symbols, index):
            result += _BREAK, _PAST
        elif symbol.role in ("not", "unseen") and _is_other_view(symbols, index):
            skipping = True
        elif symbol.role == "not" and _denies_another_views_finding(symbols, index):
            result.append(_BREAK)
        elif (
            "formerly" in symbol.tags
            and symbol.role in ("verb", "verbs")
            and _was_only_earlier(symbols, index)
        ):
            result.append(_UNASSESSED)
        elif "than" in symbol.tags and _joins_findings(symbols, index):
            result.append(_VERSUS)  # "more like atelectasis than pneumonia"
        elif (
            symbol.role == "of"
            and index
            and symbols[index - 1].name == "lung resection"
            and _joins_findings(symbols, index)
        ):
            result += _BREAK, _LOSS  # "wedge resection of a nodule"
        elif symbol.role == "or" and _offers_mimic(symbols, index):
            result.append(_VERSUS)
        elif "retracted" in symbol.tags and index > 1 and _is_withdrawable(symbols[index - 2]):
            result.append(_GONE)  # "the report of a nodule is retracted"
        elif isinstance(symbol, Mention) and symbol.name == "fracture":
            if not _is_of_device(symbols, index):
                result.append(symbol)
            elif hardware_failure:
                result.append(Mention(hardware_failure, symbol.first, symbol.last))
        elif (
            (size := symbol.attribute) and size.type == "size" and _is_earlier_size(symbols, index)
        ):
            symbols[index] = earlier = copy(symbol)
            earlier.attribute = EarlierSize(size.name, size.concept, size.type)
            result.append(earlier)
        else:
            result.append(symbol)
    return result


def _is_grade(attribute: FindingAttribute) -> bool:
    return attribute.name in listed("grades") and not isinstance(attribute, EarlierSize)


def present_sizes(attributes: list[FindingAttribute], phrase: Phrase) -> list[FindingAttribute]:
    """Without the earlier sizes, where a present size or a change has replaced them."""
    if phrase.after and phrase.has_verb and _is_grade(phrase.after[-1]):  # "has become large"
        replaced = [a for a in phrase.before if _is_grade(a) and a not in phrase.after]
        attributes = [a for a in attributes if a not in replaced]
    current = [a for a in attributes if not isinstance(a, EarlierSize)]
    if len(current) == len(attributes):
        return attributes
    if any(a.type == "size" or a.name in ("increased", "decreased") for a in current):
        return current
    return [FindingAttribute(a.name, a.concept, a.type) for a in attributes]
