"""Writers turn what the classifier saw into sentences."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import nn

from atag.certainty import GRADES, WORDINGS, Certainty, Wording
from atag.console import logger
from atag.errors import AtagError
from atag.extract.extractor import Extractor
from atag.extract.finding import Finding
from atag.kg.graph import Graph
from atag.kg.membership import node_columns
from atag.kg.ontology.lexicon import Lexicon
from atag.model.classifier import Classified
from atag.model.decoders.outputs import Sentence
from atag.model.decoders.salience import Mention
from atag.model.encoders.heads import HeldOut
from atag.model.planned.composer import Composer, Statement
from atag.model.planned.plan import Planner, Probabilities
from atag.model.planned.report_plan import ReportPlan
from atag.model.planned.thresholds import MIN_CASES
from atag.types import Section

PlainReport = list[tuple[Section, str]]


class Written(NamedTuple):
    sentences: list[list[Sentence]]
    certainties: list[dict[str, Certainty]]
    planned: NDArray[np.bool_] | None = None
    """[studies, abnormalities], if the text follows a plan."""


class Writer(nn.Module):
    """A subclass writes the plain wording, of which the calibrated one keeps what is safe."""

    follows_plan = False
    """Whether its plain wording does."""

    def __init__(self, graph: Graph, lexicon: Lexicon) -> None:
        super().__init__()
        self.extractor, self.planner = Extractor(lexicon), Planner(graph, lexicon)
        self._composer = Composer(self.planner.relations, self.extractor)
        self._nodes, self._concept_columns = graph.names, node_columns(graph, lexicon)
        self._columns = {name: at for at, name in enumerate(self.planner.names) if name}
        self._has_written = False
        self._read = lru_cache(1 << 14)(self._plain_sentence)

    def fit(self, held_out: HeldOut) -> None:
        """Sets the thresholds at which findings are reported, graded and denied."""
        self.planner.fit(held_out)

    def plan(self, seen: Classified, sensitivity: float = 1.0) -> list[ReportPlan]:
        probabilities = Probabilities(*(getattr(seen, name) for name in Probabilities._fields))
        return self.planner.plan(probabilities, sensitivity)

    def mentions(self, findings: Iterable[Finding]) -> list[Mention]:
        """Those of a text's findings that are in the graph."""
        return [
            Mention(self._concept_columns[found.concept], [a.name for a in found.attributes])
            for found in findings
            if found.concept in self._concept_columns
        ]

    def write_plain(self, seen: Classified, plans: Sequence[ReportPlan]) -> list[PlainReport]:
        raise NotImplementedError

    def write(
        self, seen: Classified, sensitivity: float = 1.0, wording: Wording = "calibrated"
    ) -> Written:
        if wording not in WORDINGS:
            raise AtagError(f"The wording is one of: {', '.join(WORDINGS)}.")
        plans = self.plan(seen, sensitivity)
        plain = self.write_plain(seen, plans)
        planned = self._flags(plans) if self.follows_plan or wording != "plain" else None
        if wording == "plain":
            sentences = [[self._read(*sentence) for sentence in report] for report in plain]
            return Written(sentences, [*map(self._flat_certainties, sentences)], planned)
        self._explain_missing_thresholds()
        reports = list(map(self._composer.compose, plans, plain))
        sentences = [[self._sentence(statement) for statement in report] for report in reports]
        return Written(sentences, [*map(self._certainties, reports)], planned)

    def _explain_missing_thresholds(self) -> None:
        if not self._has_written and not self.planner.deniable.any():
            logger.info(
                "This run denies nothing: no finding was shown to be safe to deny, which takes "
                f"{MIN_CASES} true cases. `atag calibrate` measures a run on labelled studies."
            )
        self._has_written = True

    def _flags(self, plans: Sequence[ReportPlan]) -> NDArray[np.bool_]:
        flags = np.zeros((len(plans), len(self._nodes)), np.bool_)
        for row, plan in enumerate(plans):
            flags[row, [self._columns[finding.name] for finding in plan.findings]] = True
        return flags

    def _sentence(self, statement: Statement) -> Sentence:
        def columns(*kinds: Certainty) -> tuple[int, ...]:
            said = (name for name, kind in statement.certainties.items() if kind in kinds)
            return tuple(self._columns[name] for name in said if name in self._columns)

        surest = next(iter(statement.certainties.values()), None)
        parts = columns(*GRADES), columns("denied"), columns("not excluded")
        return Sentence(statement.section, statement.text, *parts, surest)

    def _certainties(self, report: Sequence[Statement]) -> dict[str, Certainty]:
        """By the graph's names, and for what is outside the graph, the lexicon's."""
        return {
            self._nodes[self._columns[name]] if name in self._columns else name: certainty
            for statement in report
            for name, certainty in statement.certainties.items()
        }

    def _plain_sentence(self, section: Section, text: str) -> Sentence:
        """With the graph's nodes that the extractor finds in it."""
        columns = self._concept_columns
        found = [f for f in self.extractor.findings(text) if f.concept in columns]
        asserts = sorted({columns[f.concept] for f in found if f.status != "absent"})
        denies = sorted({columns[f.concept] for f in found} - set(asserts))
        certainty: Certainty | None = "stated" if asserts else "denied" if denies else None
        return Sentence(section, text, tuple(asserts), tuple(denies), (), certainty)

    def _flat_certainties(self, report: Sequence[Sentence]) -> dict[str, Certainty]:
        denied: dict[str, Certainty] = {self._nodes[c]: "denied" for s in report for c in s.denies}
        return denied | {self._nodes[c]: "stated" for s in report for c in s.asserts}


class NoDecoder(Writer):
    """For a classifier alone. Its drafts come from the phrasebook, and it has no plain wording."""

    def write_plain(self, seen: Classified, plans: Sequence[ReportPlan]) -> list[PlainReport]:
        return [[] for _ in plans]
