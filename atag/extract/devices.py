"""Where a device ends, and whether it is misplaced."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import pairwise, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from atag.extract.finding import Finding, FindingAttribute
from atag.extract.measurements import NUMBER, UNIT, millimeters
from atag.extract.parsed import STRANGE, Statement
from atag.extract.rulebook import listed, names, rules
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import expand, normal_form

_RULES = rules("devices")
_TOKEN = re.compile(r"[a-z]+|[,;./]")
_TOKEN_OR_DISTANCE = re.compile(
    rf"((?:{NUMBER}\s*(?:[-–]|to)\s*)?{NUMBER}[\s-]*{UNIT})|{_TOKEN.pattern}"
)
_UNIT = re.compile(UNIT)
_CLAUSE_START = re.compile(r"(?s).*(?:[,;]|\b(?:and|but|with|while|whereas|comma)\b)")
_ONLY_JOINS = re.compile(r"(?:\W|and|the|both|left|right|sided)*")
_GOES_ON = re.compile(
    r"\W*(?:it|its|this|these|they|both|all|not? (?:safe|kink))\b"
    r"|.*?\b(?:tips?|side.?(?:port|hole)|leads?|advanc(?:e\b|ing|ement)|be advanced"
    r"|withdraw|retract|reposition|pull|safe|position)",
    re.DOTALL,
)
_AIRWAYS = ("endotracheal tube", "tracheostomy tube")
_ENTERIC = ("enteric tube", "nasogastric tube")
_american = lru_cache(1 << 12)(normal_form)
_ENTRIES = names(_RULES["entries"])
_GOALS = (("stomach", "at"), ("diaphragm", "below"), ("gastroesophageal junction", "below"))
_INTUBATED = re.compile(r"(?:(?:left|right)\s+)?(?:main ?stem|(?:endo)?bronchial|o?esophageal)\s*$")
_LONGEST_PHRASE = 10  # words


class Position(NamedTuple):
    tip: str | None
    malpositioned: bool | None


_UNKNOWN = Position(None, None)


@cache
def _phrases() -> dict[tuple[str, ...], tuple[str, str]]:
    """Each phrase, and each start of one, with its cue or its site."""
    groups = [(phrases, (cue, "")) for cue, phrases in _RULES["cues"].items()]
    groups += [(phrases, ("site", site)) for site, phrases in _RULES["sites"].items()]
    whole = {
        tuple(normal_form(p).split()): meaning
        for phrases, meaning in groups
        for p in expand(phrases)
    }
    starts = {phrase[:end]: ("", "") for phrase in whole for end in range(1, len(phrase))}
    return starts | whole | dict.fromkeys([(",",), (".",), ("comma",)], ("pause", ""))


def _cues(text: str) -> Iterator[tuple[str, str]]:
    """The longest phrase at each word, as its cue and its site or distance."""
    tokens = list((_TOKEN_OR_DISTANCE if _UNIT.search(text) else _TOKEN).finditer(text))
    words, phrases = tuple(_american(token[0]) for token in tokens), _phrases()
    start = 0
    while start < len(words):
        found, after = ("distance" if tokens[start].lastindex else "", words[start]), start + 1
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1):
            if not (meaning := phrases.get(words[start:end])):
                break
            if meaning[0]:
                found, after = meaning, end
        if found[0] == "misplaced" and words[after - 1] in ("low", "high", "deep"):
            following = words[after : after + 1]  # in "ends low in the SVC" the site decides
            found = ("tip", "") if following in (("svc",), ("right",), ("in",)) else found
        if found[0]:
            yield found
        start = after


class _Place(NamedTuple):
    site: str
    relation: str
    """`at`, `above` or `below`."""
    distance: float | None

    def __str__(self) -> str:
        if self.relation == "at":
            return self.site
        distance = "" if self.distance is None else f"{self.distance / 10:g} cm "
        return f"{distance}{self.relation} {self.site}"


@dataclass
class _Said:
    """What a report says of one device, as it is now."""

    verdicts: set[str] = field(default_factory=set)
    places: dict[str, _Place] = field(default_factory=dict)
    """Of its `tip`, its `side_port`, where it is `coiled`, and the last place on its `course`."""

    about: str = "course"
    relation: str = ""
    distance: float | None = None
    skipping: str = ""
    """`denied` or `past`, if the next thing said does not hold."""

    def hear(self, cue: str, value: str) -> None:
        match cue:
            case "pause":
                awaited = self.about in ("tip", "side_port") and self.about not in self.places
                self.about = self.about if awaited else "course"
                self.relation, self.distance, self.skipping = "", None, ""
            case "device":  # what came before its name was no place of its tip
                self.places.clear()
                self.relation, self.skipping = value, ""
            case "now":
                self.verdicts.clear()
                self.places.clear()
                self.skipping = ""
            case "denied" | "past":
                self.skipping = self.skipping or cue
            case "at" | "above" | "below":
                self.relation = self.relation if cue == "at" and self.relation else cue
            case "inserted":
                self.about, self.relation = cue if self.about == "course" else self.about, "at"
            case "distance":
                self.distance, self.relation = min(millimeters(value)), ""
            case "site":
                self._site(value)
            case "tip" | "side_port":
                self.about, self.relation = cue, ""
                self.skipping = "" if self.skipping == "past" else self.skipping
            case "placed" | "misplaced" if self.skipping == "denied":
                self.verdicts.add("misplaced" if cue == "placed" else "not misplaced")
            case _ if not self.skipping:
                self.verdicts.add(cue)
                self.about = cue if cue == "coiled" else self.about

    def _site(self, site: str) -> None:
        relation = self.relation or ("at" if self.about in ("tip", "side_port") else "")
        relation = "at" if site.startswith("outside") else relation
        entry = site in _ENTRIES and (self.about == "inserted" or not self.relation)
        if relation and not self.skipping and not entry:
            about = "course" if self.about == "inserted" else self.about
            self._note(about, _Place(site, relation, self.distance))
        elif self.skipping == "denied" and (site, relation) in _GOALS:
            self.verdicts.add("short")  # "does not reach the stomach"
        self.relation, self.distance = "", None
        self.about = "course" if self.about == "inserted" else self.about
        self.skipping = "" if self.skipping == "past" else self.skipping

    def _note(self, about: str, place: _Place) -> None:
        known = self.places.get(about)
        measured = place.site == "carina" and place.distance is not None
        if not known or about == "course" or measured or known.site in ("diaphragm", "base"):
            self.places[about] = place


def _is_wrong(place: _Place, kind: str) -> bool | None:
    """None where the place does not tell."""
    rule = _RULES["kinds"].get(kind)
    if rule is None:
        return None
    if kind in _AIRWAYS and place.site == "carina":
        nearest, farthest = _RULES["above_carina"]
        if place.relation != "above" or place.distance is None:
            return place.relation != "above"
        return bool(place.distance < nearest or (place.distance > farthest and kind == _AIRWAYS[0]))
    if kind in _ENTERIC and place.site in ("diaphragm", "gastroesophageal junction"):
        return place.relation != "below"
    if place.relation != "at":
        return kind == _AIRWAYS[0] and place[:2] == ("thoracic inlet", "above")
    if "wrong" in rule:
        return place.site in names(rule["wrong"])
    return place.site not in names(f"{rule['sites']}, {rule.get('landmarks', '')}")


@lru_cache(1 << 12)
def position(kind: str, before: str, after: str) -> Position:
    """A device's position, from the lower-case words before and after its name."""
    said = _Said()
    if kind in _AIRWAYS and (intubated := _INTUBATED.search(before)):
        after = f"in {intubated[0]}, {after}"
    answered = ("device", "at" if after.lstrip().startswith(":") else "")  # "CVC: SVC"
    for cue, value in (*_cues(before), answered, *_cues(after)):
        said.hear(cue, value)
    places, verdicts = said.places, said.verdicts
    tip = places.get("tip") or places.get("course") or places.get("coiled")
    judged = [tip, places.get("coiled")]
    if kind in _ENTERIC or kind == "chest tube":
        judged.append(places.get("side_port"))
    if "femoral" in verdicts:  # from below, the inferior vena cava is where it belongs
        judged = [place for place in judged if place and place.site != "inferior vena cava"]
    wrong = {_is_wrong(place, kind) for place in judged if place}
    if "coiled" in verdicts and "sites" in _RULES["kinds"].get(kind, ()):
        wrong.add(kind not in _ENTERIC or ("coiled" not in places and not tip))
    if "short" in verdicts and kind in _ENTERIC:
        wrong.add(True)
    if "not misplaced" in verdicts:
        wrong.add(False)

    if verdicts & {"misplaced", "move"} or verdicts >= {"moving", "advises"}:
        malpositioned: bool | None = True
    elif "placed" in verdicts:
        malpositioned = False
    else:
        malpositioned = True if True in wrong else False if False in wrong else None
    return Position(tip and str(tip), malpositioned)


class DeviceReader:
    """Knows which abnormalities of a lexicon are devices, and of what kind."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._kinds = {
            concept: next((k for k in lexicon.kinds[concept] if k in _RULES["kinds"]), "")
            for concept, site in lexicon.abnormalities.items()
            if site == "device" and "foreign body" not in lexicon.kinds[concept]
        }
        concept = lexicon.ids_by_name(lexicon.attributes).get("malpositioned")
        self._misplaced = (
            (FindingAttribute("malpositioned", concept, "pattern"),) if concept else ()
        )

    def is_device(self, finding: Finding) -> bool:
        return finding.concept in self._kinds

    def add_positions(self, text: str, statements: list[Statement]) -> None:
        """Give the devices of a lower-case report their positions."""
        for index, statement in enumerate(statements):
            if "device" not in statement.topics or not statement.findings:
                continue
            more = list(takewhile(partial(_goes_on, text), statements[index + 1 : index + 4]))
            findings = [finding for each in (statement, *more) for finding in each.findings]
            placed = self._placed(text, statement.start, (more or [statement])[-1].end, findings)
            statement.findings[:] = placed[: len(statement.findings)]
            for later in more:  # "The tip is in the stomach." has now been read
                if later.topics.isdisjoint(STRANGE):
                    later.unread.clear()

    def _placed(
        self, text: str, start: int, end: int, findings: Sequence[Finding]
    ) -> list[Finding]:
        """`findings` are those of `text[start:end]`, in order, and `text` is in lower case."""
        groups = self._groups(findings)
        bounds = [
            start,
            *(_clause_start(text, a[-1].end, b[0].start) for a, b in pairwise(groups)),
            end,
        ]
        placed: dict[int, Finding] = {}
        following = _UNKNOWN
        for index, group in reversed(list(enumerate(groups))):
            device = group[0]
            if self.is_device(device) and device.status != "absent":
                before, after = (
                    text[bounds[index] : device.start],
                    text[device.end : bounds[index + 1]],
                )
                own = position(self._kinds[device.concept], before, after)
                if own == _UNKNOWN and _ONLY_JOINS.fullmatch(after):  # "A and B are well placed"
                    own = following if following.tip is None else own
                placed |= {id(finding): self._with(finding, own) for finding in group}
                following = own
            else:
                following = _UNKNOWN
        return [placed.get(id(finding), finding) for finding in findings]

    def _groups(self, findings: Sequence[Finding]) -> list[list[Finding]]:
        """Each finding, and with a device the words that only name it again: "the tube"."""
        groups: list[list[Finding]] = []
        for finding in findings:
            if finding.abnormality == "perforation" and groups:  # said of the device
                continue
            last = groups[-1][0] if groups else None
            general = finding.abnormality in listed("general_devices")
            sided = any(attribute.type == "side" for attribute in finding.attributes)
            if (
                last
                and self.is_device(last)
                and (
                    (general and not sided and finding.status == last.status)
                    or finding.start == last.start
                )
            ):
                groups[-1].append(finding)
            else:
                groups.append([finding])
        return groups

    def _with(self, device: Finding, position: Position) -> Finding:
        # A tube that ends "4 cm above carina" does not lie at the carina.
        landmark = "".join(re.split("above |below ", position.tip or "")[1:])
        attributes = tuple(
            a for a in device.attributes if a not in self._misplaced and a.name != landmark
        )
        attributes += self._misplaced if position.malpositioned else ()
        return replace(
            device, attributes=attributes, tip=position.tip, malpositioned=position.malpositioned
        )


def _goes_on(text: str, statement: Statement) -> bool:
    """Whether a statement says more of the device in the statement before."""
    general = all(f.abnormality in listed("general_devices") for f in statement.findings)
    return general and _GOES_ON.match(text, statement.start, statement.end) is not None


def _clause_start(text: str, start: int, end: int) -> int:
    """Where the words of a finding that begins at `end` part from those of the one before."""
    joint = _CLAUSE_START.match(text, start, max(start, end))
    return joint.end() if joint else end
