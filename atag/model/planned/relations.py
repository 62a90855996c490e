"""How findings bear on each other: by the lexicon's hierarchy, and by `relations.toml`."""

import tomllib
from collections.abc import Iterable, Sequence
from importlib.resources import files

from msgspec import structs

from atag.certainty import GRADES, with_signs
from atag.extract.chexpert import observation_of
from atag.kg.ontology.lexicon import Lexicon
from atag.model.planned.report_plan import PlannedFinding

RELATIONS = tomllib.loads((files(__package__) / "relations.toml").read_text(encoding="utf-8"))
SERIOUS: tuple[str, ...] = tuple(RELATIONS["serious"])

# What is denied of one of these observations sounds like a denial of the others.
_AIRSPACE = {"Lung Opacity", "Consolidation", "Pneumonia"}
_LOW = {"base", "lower", "lower lobe", "middle lobe", "lingula", "retrocardiac"}
_NEARLY_AS_LIKELY = 2 / 3


def covered_by(items: Iterable[str]) -> set[str]:
    """All that is denied by denying these findings, or by calling these sites normal."""
    covers = RELATIONS["covers"]
    return {name for item in items for name in covers.get(item, (item,))}


class Relations:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._ids = lexicon, lexicon.ids_by_name(lexicon.abnormalities)
        self._attribute_ids = lexicon.ids_by_name(lexicon.attributes)

    def kinds(self, name: str) -> tuple[str, ...]:
        """The name and those of its ancestors: a catheter is also a medical device."""
        return self._lexicon.kinds.get(self._ids.get(name, ""), (name,))

    def implied_by(self, names: Iterable[str]) -> set[str]:
        """All that may truly be said of a study that has these findings."""
        return with_signs({kind for name in names for kind in self.kinds(name)})

    def observation(self, name: str) -> str:
        return observation_of(self._ids.get(name, ""), self._lexicon)

    def site(self, name: str) -> str | None:
        return self._lexicon.site(self._ids.get(name, ""))

    def attribute_type(self, attribute: str) -> str | None:
        return self._lexicon.attributes.get(self._attribute_ids.get(attribute, ""))

    def is_disease(self, name: str) -> bool:
        return self.observation(name) not in ("", "Support Devices")

    def are_akin(self, one: str, another: str) -> bool:
        """Whether to assert one and deny the other would sound like a contradiction."""
        observations = {self.observation(one), self.observation(another)}
        alike = observations <= _AIRSPACE or (len(observations) == 1 and "" not in observations)
        return alike or self._overlap(one, another) or _explains(one, another)

    def said_once(self, findings: Sequence[PlannedFinding]) -> tuple[PlannedFinding, ...]:
        """One name for each process, and each cause tied to the sign that it would explain."""
        kept: list[PlannedFinding] = []
        for finding in sorted(filter(self._is_of_use, findings), key=self._preference):
            same = [
                at
                for at, one in enumerate(kept)
                if self._overlap(one.name, finding.name) and self._may_coincide(one, finding)
            ]
            if not same or finding.name in SERIOUS:
                kept.append(finding)
            elif self.site(finding.name) == self.site(kept[same[0]].name) == "lung":
                kept[same[0]] = self._placed(kept[same[0]], finding)
        for sign in [finding for finding in kept if finding.name in RELATIONS["causes"]]:
            kept = self._explained(sign, kept)
        return tuple(sorted(kept, key=lambda finding: -finding.probability))

    def _is_of_use(self, finding: PlannedFinding) -> bool:
        is_vague = finding.name in RELATIONS["vague"] and "place" not in self._location(finding)
        return not (is_vague and finding.certainty == "possible")

    def _preference(self, finding: PlannedFinding) -> tuple[bool, int, float]:
        """Serious first, then surer, then likelier, with a head start for the more specific."""
        depth = sum(kind in self._ids for kind in self.kinds(finding.name))
        worth = finding.probability / _NEARLY_AS_LIKELY ** min(depth, 3)
        return finding.name not in SERIOUS, GRADES.index(finding.certainty), -worth

    def _overlap(self, one: str, another: str) -> bool:
        listed = any({one, another} <= set(names) for names in RELATIONS["same_process"])
        return listed or one in self.kinds(another) or another in self.kinds(one)

    def _explained(self, sign: PlannedFinding, kept: list[PlannedFinding]) -> list[PlannedFinding]:
        """A sign and its causes lie in one place, and no cause is surer than its sign."""
        causes, rest = [], []
        for finding in kept:
            is_cause = finding.name in RELATIONS["causes"][sign.name] and not finding.explains
            if is_cause and self._may_coincide(sign, finding):
                causes.append(finding)
                sign = self._placed(sign, finding)
            elif finding.name != sign.name:
                rest.append(finding)
        surer = [c for c in causes if GRADES.index(c.certainty) < GRADES.index(sign.certainty)]
        if any(cause.certainty == "stated" or cause.name in SERIOUS for cause in surer):
            return rest + causes  # they say all that the sign would
        tied = [
            structs.replace(
                self._placed(cause, sign),
                certainty=sign.certainty if cause in surer else cause.certainty,
                explains=sign.name,
            )
            for cause in causes
        ]
        return [*rest, sign, *tied]

    def _location(self, finding: PlannedFinding) -> dict[str, str]:
        typed = {self.attribute_type(name): name for name in finding.attributes}
        return {kind: typed[kind] for kind in ("side", "place") if kind in typed}

    def _may_coincide(self, one: PlannedFinding, another: PlannedFinding) -> bool:
        here, there = self._location(one), self._location(another)
        return all(
            here[kind] == there[kind] or {here[kind], there[kind]} <= _LOW
            for kind in here.keys() & there.keys()
        )

    def _placed(self, finding: PlannedFinding, like: PlannedFinding) -> PlannedFinding:
        """With the other's side and place, where it has none of its own."""
        location = self._location(like) | self._location(finding)
        attributes = {*finding.attributes, *location.values()}
        return structs.replace(finding, attributes=tuple(sorted(attributes)))


def _explains(one: str, another: str) -> bool:
    causes = RELATIONS["causes"]
    return one in causes.get(another, ()) or another in causes.get(one, ())
