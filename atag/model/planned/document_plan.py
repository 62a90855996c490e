"""The plain wording: from findings to a plan for each sentence, normal ones included."""

from collections.abc import Sequence

from atag.model.planned.relations import Relations
from atag.model.planned.report_plan import PlannedFinding
from atag.model.planned.sentence_plan import WHOLE_CHEST, SentencePlan, sites_named
from atag.model.planned.style import Style
from atag.types import Section

_UNKNOWN_SITES = ("lung", "bone")


class DocumentPlanner:
    def __init__(self, style: Style, relations: Relations) -> None:
        self._style, self._relations = style, relations

    def sentence_plans(self, planned: Sequence[PlannedFinding]) -> list[SentencePlan]:
        """`planned` has the likeliest finding first, as the Impression has after its diseases."""
        placed = [(_stating(p, "findings"), self._style.places.get(p.name, 0.5)) for p in planned]
        placed += self._routine("findings", planned)
        plans = [plan for plan, _ in sorted(placed, key=lambda sentence: sentence[1])]
        if not self._style.has_impression:
            return plans
        summary = [_stating(p, "impression") for p in planned if not self._is_incidental(p.name)]
        summary.sort(key=lambda plan: not self._relations.is_disease(plan.asserts[0]))
        all_clear = [plan for plan, _ in self._routine("impression", planned)[:1]]
        return plans + (summary or all_clear or [_stating(p, "impression") for p in planned])

    def _routine(
        self, section: Section, planned: Sequence[PlannedFinding]
    ) -> list[tuple[SentencePlan, float]]:
        """The commonest normal sentences that fit the findings, with nothing said twice."""
        chosen, covered = [], set[str]()
        for plan, place in self._style.routine:
            items = {*plan.denies, *plan.clears}
            is_new = plan.section == section and covered.isdisjoint(items)
            if is_new and not any(self._contradicts(plan, finding) for finding in planned):
                chosen.append((plan, place))
                covered |= items
        return chosen

    def _contradicts(self, plan: SentencePlan, finding: PlannedFinding) -> bool:
        if any(self._relations.are_akin(finding.name, denied) for denied in plan.denies):
            return True
        if plan.acute and self._is_incidental(finding.name):
            return False
        return not {WHOLE_CHEST, *self._sites(finding)}.isdisjoint(plan.clears)

    def _is_incidental(self, name: str) -> bool:
        return not self._relations.is_disease(name) and name not in self._style.summed_up

    def _sites(self, finding: PlannedFinding) -> tuple[str, ...]:
        site = self._relations.site(finding.name)
        named = sites_named(" ".join(finding.attributes))
        return (site, *named) if site else named or _UNKNOWN_SITES


def _stating(finding: PlannedFinding, section: Section) -> SentencePlan:
    return SentencePlan(section, (finding.name,), finding.attributes)
