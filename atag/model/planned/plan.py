"""From probabilities to the findings that a report is to state."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from atag.extract.chexpert import observation_of
from atag.kg.graph import ZHANG, Abnormality, Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.encoders.heads import Calibration, best_threshold
from atag.model.planned.sentence_plan import WORDING

SURE = {"side": 0.7, "size": 0.6, "place": 0.4}
"""How likely an attribute must be, given its abnormality. For other types, likelier than not."""


class PlannedFinding(NamedTuple):
    name: str
    attributes: tuple[str, ...] = ()


class Planner(nn.Module):
    """Plans the likely abnormalities. Of a family, some are planned just if the family is likely.

    A family is the abnormalities of one CheXpert observation. An image can leave no doubt that
    the lung has some opacity, and yet make neither scar nor infiltrate likely by itself.
    """

    def __init__(self, graph: Graph, lexicon: Lexicon) -> None:
        super().__init__()
        self.graph = graph
        self.names = [_wording(node, graph, lexicon) for node in graph.abnormalities]
        self.worded = nn.Buffer(torch.tensor([*map(bool, self.names)]), persistent=False)
        families = [
            name and observation_of(node.concept, lexicon)
            for name, node in zip(self.names, graph.abnormalities, strict=True)
        ]
        members = [[family == name for family in families] for name in sorted(set(families) - {""})]
        shape = (len(members), len(families))
        self.members = nn.Buffer(torch.tensor(members).bool().view(shape), persistent=False)
        self._opposites = [
            [self.names.index(name) for name in names]
            for names in WORDING["opposites"]
            if set(names) <= set(self.names)
        ]
        self.family_calibration = Calibration(len(members))
        self.threshold = nn.Buffer(torch.tensor(0.5))

    def fit(self, probabilities: Tensor, truth: Tensor) -> None:
        """Takes validation's probabilities and labels."""
        family_truth = (truth[:, None] & self.members).any(-1)
        calibration, logits = self.family_calibration, self._family_logits(probabilities)
        calibration.fit(logits, family_truth, torch.zeros_like(calibration.shifts))
        calibration.threshold.copy_(best_threshold(calibration(logits), family_truth))
        self.threshold.copy_(best_threshold(probabilities, truth))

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
        for one, another in self._opposites:
            first_wins = probabilities[:, one] >= probabilities[:, another]
            chosen[:, one] &= first_wins
            chosen[:, another] &= ~first_wins
        return chosen & self.worded

    def describe(
        self, chosen: list[bool], probabilities: list[float], attributes: list[float]
    ) -> list[PlannedFinding]:
        """One study's plan, the likeliest finding first. `attributes` go by `graph.pairs`."""
        plan, first = [], 0
        for name, node, is_chosen, likelihood in zip(
            self.names, self.graph.abnormalities, chosen, probabilities, strict=True
        ):
            if is_chosen:
                joint = attributes[first : first + len(node.attributes)]
                given = [value / max(likelihood, 1e-9) for value in joint]
                plan.append((-likelihood, PlannedFinding(name, _sure_attributes(node, given))))
            first += len(node.attributes)
        return [finding for _, finding in sorted(plan)]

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


def _sure_attributes(node: Abnormality, given: list[float]) -> tuple[str, ...]:
    """At most one of each type: so never both left and right."""
    of_type: dict[str, str] = {}
    for likelihood, attribute in sorted(
        zip(given, node.attributes, strict=True), key=lambda pair: -pair[0]
    ):
        if likelihood >= SURE.get(attribute.type, 0.5):
            of_type.setdefault(attribute.type, attribute.name)
    return tuple(sorted(of_type.values()))
