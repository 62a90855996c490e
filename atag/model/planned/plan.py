"""From probabilities to what a report is to state, suspect, deny and leave open."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.certainty import GRADES, Grade
from atag.extract.chexpert import observation_of
from atag.kg.graph import ZHANG, Abnormality, Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.decoders.tokenizer import is_justified
from atag.model.encoders.heads import Calibration, HeldOut, best_threshold
from atag.model.planned.relations import RELATIONS, SERIOUS, Relations, covered_by
from atag.model.planned.report_plan import PlannedFinding, ReportPlan
from atag.model.planned.thresholds import FRONTAL_CONFIDENCE, Answers, Thresholds

SURE = {"side": 0.7, "size": 0.6, "place": 0.4, "zone": 0.7}
"""How likely an attribute must be, given its abnormality. For other types, likelier than not."""
SUSPECTED_FROM = 0.25
"""Until held-out studies give a better threshold."""
URGENT_FROM = 0.1
"""What must not be missed is suspected from this probability, whatever is best for F1."""
MOSTLY_PAIRED = 0.8
"""If more of the held-out frontals have a lateral, they say little about one that comes alone."""
SIDES, ZONES = ("left", "right", "bilateral"), ("upper", "middle", "lower")


class Probabilities(NamedTuple):
    """What a classifier makes of S studies. The fields are those of `Classified`."""

    views: Tensor
    abnormalities: Tensor
    attributes: Tensor
    sides: Tensor | None = None
    zones: Tensor | None = None


class Planner(nn.Module):
    """Plans the likely abnormalities. Of a family, some are planned just if the family is likely.

    A family is the abnormalities of one CheXpert observation. An image can leave no doubt that
    the lung has some opacity, and yet make neither scar nor infiltrate likely by itself.
    """

    def __init__(self, graph: Graph, lexicon: Lexicon) -> None:
        super().__init__()
        self.graph, self.relations = graph, Relations(lexicon)
        self.names = [_wording(node, graph, lexicon) for node in graph.abnormalities]
        self.worded = nn.Buffer(torch.tensor([*map(bool, self.names)]), persistent=False)
        families = [
            name and observation_of(node.concept, lexicon)
            for name, node in zip(self.names, graph.abnormalities, strict=True)
        ]
        members = [[family == name for family in families] for name in sorted(set(families) - {""})]
        shape = (len(members), len(families))
        self.members = nn.Buffer(torch.tensor(members).bool().view(shape), persistent=False)
        urgent = [name in RELATIONS["urgent"] for name in self.names]
        self.urgent = nn.Buffer(torch.tensor(urgent), persistent=False)
        self._opposites = [
            [self.names.index(name) for name in names]
            for names in RELATIONS["opposites"]
            if set(names) <= set(self.names)
        ]
        self.family_calibration = Calibration(len(members))
        self.family_calibration.threshold.fill_(SUSPECTED_FROM)
        self.threshold = nn.Buffer(torch.tensor(SUSPECTED_FROM))
        self.urgent_from = nn.Buffer(torch.tensor(1.0))
        self.both_views = Thresholds(len(self.names))
        self.frontal_only = Thresholds(len(self.names), FRONTAL_CONFIDENCE)
        self.lateral_only = Thresholds(len(self.names))  # it never denies

    @property
    def deniable(self) -> Tensor:
        """Whether each abnormality can be denied, from some views."""
        return (self.both_views.denied_below > 0) | (self.frontal_only.denied_below > 0)

    @torch.no_grad()
    def fit(self, held_out: HeldOut) -> None:
        """Sets every threshold. The studies that have reports count, or all if none has one."""
        counted = held_out.has_report.cpu()
        counted = counted if counted.any() else ~counted
        truth, known, views = (x.cpu() for x in (held_out.truth, held_out.known, held_out.views))
        answers = Answers(held_out.abnormalities.cpu(), truth, known)
        self._fit_suspicion(answers.take(counted))
        datasets = [
            torch.tensor([name == dataset for name in held_out.datasets])
            for dataset in sorted(set(held_out.datasets))
        ]
        frontal = answers._replace(probabilities=held_out.frontal_only.cpu())
        has_frontal, has_both = views[:, 0], views.all(1)
        for thresholds, given, rows in (
            (self.both_views, answers, has_both),
            (self.frontal_only, frontal, has_frontal),
        ):
            cases = self._with_implied(given)
            subgroups = [cases.take(rows & dataset) for dataset in datasets]
            thresholds.fit_denials(cases.take(rows & counted), subgroups)
            thresholds.fit_grades(given.take(rows & counted), with_margin=given is frontal)
        self.lateral_only.fit_grades(answers.take(~has_frontal & counted), with_margin=True)
        # A frontal that comes alone is often a bedside film. Those that had a lateral are not.
        if has_both[has_frontal & counted].float().mean() > MOSTLY_PAIRED:
            magnified = [name in RELATIONS["magnified"] for name in self.names]
            self.frontal_only.demote(torch.tensor(magnified, device=self.worded.device))
        for dataset in datasets:
            self.both_views.withdraw_false_grades(answers.take(has_both & dataset))
            self.frontal_only.withdraw_false_grades(frontal.take(has_frontal & dataset))

    def fit_answers(self, answers: Answers) -> None:
        """As `fit`, for a classifier of which the views are not known. They count as both."""
        self._fit_suspicion(answers)
        self.both_views.fit_denials(self._with_implied(answers))
        self.both_views.fit_grades(answers, with_margin=False)

    def _fit_suspicion(self, answers: Answers) -> None:
        """Sets the probabilities from which a finding is reported at all, for the best F1."""
        probabilities, truth, known = (part.to(self.members.device) for part in answers)
        family_truth = ((truth & known)[:, None] & self.members).any(-1)
        family_known = family_truth | (known[:, None] & self.members).any(-1)
        calibration, logits = self.family_calibration, self._family_logits(probabilities)
        calibration.fit(logits, family_truth, torch.zeros_like(calibration.shifts), family_known)
        calibration.threshold.copy_(
            best_threshold(calibration(logits)[family_known], family_truth[family_known])
        )
        self.threshold.copy_(best_threshold(probabilities[known], truth[known]))
        self.urgent_from.fill_(URGENT_FROM)

    def _with_implied(self, answers: Answers) -> Answers:
        """To deny an opacity is also to hide atelectasis. Grades keep to the stricter labels."""
        implied = [self.relations.implied_by([name]) for name in self.names]
        follows = [[bool(name) and name in each for name in self.names] for each in implied]
        present = answers.truth & answers.known
        truth = present | (present.float() @ torch.tensor(follows).float()).bool()
        return Answers(answers.probabilities, truth, answers.known | truth)

    def plan(self, studies: Probabilities, sensitivity: float = 1.0) -> list[ReportPlan]:
        """`sensitivity` divides the odds at which a finding is suspected. NaN is not assessed."""
        probabilities = studies.abnormalities.nan_to_num(0)
        has_frontal, has_both = studies.views[:, :1], studies.views.all(1, keepdim=True)

        def limits(name: str) -> Tensor:
            sets = (self.both_views, self.frontal_only, self.lateral_only)
            both, frontal, lateral = (thresholds.get_buffer(name) for thresholds in sets)
            return both.where(has_both, frontal).where(has_frontal, lateral)

        denied_below = limits("denied_below") * ~studies.abnormalities.isnan()
        stated, probable = (probabilities >= limits(f"{grade}_from") for grade in GRADES[:2])
        grades = torch.where(stated, 0, torch.where(probable, 1, 2))  # places in GRADES
        chosen = self.choose(probabilities, sensitivity)
        # To report less must not be to deny more.
        suspected = chosen | self.choose(probabilities, 1.0)
        masks = (suspected, probabilities < denied_below, denied_below > 0)
        return [
            self._report(
                self._findings(studies, row, chosen[row], grades[row].tolist()),
                *(self._named(mask[row]) for mask in masks),
                lateral_only=not has_frontal[row],
            )
            for row in range(len(probabilities))
        ]

    def choose(self, probabilities: Tensor, sensitivity: float) -> Tensor:
        """[studies, abnormalities], to flags. `sensitivity` divides the odds that are needed."""

        def reaches(values: Tensor, threshold: Tensor) -> Tensor:
            return values * (1 - threshold) * sensitivity >= (1 - values) * threshold

        calibration = self.family_calibration
        likely = reaches(calibration(self._family_logits(probabilities)), calibration.threshold)
        likeliest = (probabilities[:, None] * self.members).argmax(-1)
        for_family = functional.one_hot(likeliest, probabilities.shape[1]) * likely[..., None]
        ruled_out = (self.members & ~likely[..., None]).any(1)
        chosen = (reaches(probabilities, self.threshold) & ~ruled_out) | for_family.any(1)
        chosen |= self.urgent & reaches(probabilities, self.urgent_from)
        for one, another in self._opposites:
            first_wins = probabilities[:, one] >= probabilities[:, another]
            chosen[:, one] &= first_wins
            chosen[:, another] &= ~first_wins
        return chosen & self.worded

    def _report(
        self,
        findings: Sequence[PlannedFinding],
        suspected: set[str],
        unlikely: set[str],
        deniable: set[str],
        *,
        lateral_only: bool,
    ) -> ReportPlan:
        relations = self.relations
        doubted = {name for name in unlikely if any(relations.are_akin(name, s) for s in suspected)}
        ruled_out = {name for name in unlikely if covered_by([name]) <= unlikely - doubted}
        findings = relations.said_once(findings)
        reported = {kind for finding in findings for kind in relations.kinds(finding.name)}
        left_open = [name for name in SERIOUS if name not in reported | ruled_out]
        return ReportPlan(
            findings,
            tuple(sorted(ruled_out)),
            tuple(name for name in left_open if name in deniable | suspected),
            tuple(name for name in left_open if name not in deniable | suspected),
            lateral_only,
        )

    def _findings(
        self, studies: Probabilities, row: int, chosen: Tensor, grades: Sequence[int]
    ) -> list[PlannedFinding]:
        findings = []
        for column in chosen.nonzero()[:, 0].tolist():
            node, name = self.graph.abnormalities[column], self.names[column]
            probability = float(studies.abnormalities[row, column])
            first = sum(len(other.attributes) for other in self.graph.abnormalities[:column])
            joint = studies.attributes[row, first : first + len(node.attributes)]
            attributes = _sure_attributes(node, (joint / max(probability, 1e-9)).tolist())
            if attributes.get("place") in RELATIONS["lobes"] and not studies.views[row, 1]:
                del attributes["place"]
            if studies.sides is not None and studies.zones is not None and studies.views[row, 0]:
                where = studies.sides[row, column], studies.zones[row, column]
                attributes = self._seen_location(name, *where) | attributes
            grade: Grade = GRADES[grades[column]]
            keys = (name, grade, *attributes.values())
            unfit = {other for key in keys for other in RELATIONS["never_with"].get(key, ())}
            named = tuple(sorted(set(attributes.values()) - unfit))
            findings.append(PlannedFinding(name, named, grade, round(probability, 6)))
        return findings

    def _seen_location(self, name: str, sides: Tensor, zones: Tensor) -> dict[str, str]:
        """Where the model sees it, which needs no such attribute in the graph."""
        location = {}
        if name in RELATIONS["sided"]:
            if sides.max() >= SURE["side"]:
                location["side"] = SIDES[int(sides.argmax())]
            if zones.max() >= SURE["zone"] and self.relations.site(name) == "lung":
                location["place"] = ZONES[int(zones.argmax())]
        return location

    def _named(self, flags: Tensor) -> set[str]:
        return {
            name for name, flag in zip(self.names, flags.tolist(), strict=True) if name and flag
        }

    def _family_logits(self, probabilities: Tensor) -> Tensor:
        """Of any member being there, were they independent."""
        none = (-probabilities.clamp(max=0.999)).log1p() @ self.members.T.float()
        return (-none.expm1()).logit(1e-6)


def _wording(node: Abnormality, graph: Graph, lexicon: Lexicon) -> str:
    """The lexicon's name for it, or "" if no one name is true of all that it stands for.

    Zhang's node for low lung volumes, for one, also stands for high ones.
    """
    if node.concept not in lexicon.abnormalities:
        return ""
    name = lexicon.concepts[node.concept].name
    kinds = {kinds[0] for kinds in lexicon.kinds.values() if name in kinds}
    return "" if graph.name == ZHANG and not kinds >= set(node.includes) else name


def _sure_attributes(node: Abnormality, given: list[float]) -> dict[str, str]:
    """By type, so never both left and right. None of them compares with an earlier study."""
    of_type: dict[str, str] = {}
    for likelihood, attribute in sorted(
        zip(given, node.attributes, strict=True), key=lambda pair: -pair[0]
    ):
        if likelihood >= SURE.get(attribute.type, 0.5) and is_justified(attribute.name):
            of_type.setdefault(attribute.type, attribute.name)
    return of_type
