"""What the page can post. An action checks its fields, and says what it did and how to undo it."""

from typing import Annotated

from msgspec import Meta, Struct

from atag.errors import AtagError
from atag.etl.catalogue.corrections import Review, Term, text_digest
from atag.etl.catalogue.validation import record_decision
from atag.kg.curation import Decision, Verb
from atag.kg.graph import Node
from atag.review.completion import Choice, Purpose, choices
from atag.review.history import Undo
from atag.review.queues import effect
from atag.review.session import Session
from atag.review.studies import Correction, difference, read_study, review_study, undo_review
from atag.review.terms import add_term, remove_term

Line = Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00]*$")]

# What each verb says by itself, for the log of a decision that was given no other reason.
_REASONS = {
    "accept": "Right as it stands",
    "reject": "Does not belong in the graph",
    "pin": "Belongs in the graph, however rare",
    "link": "They belong together",
    "merge": "They mean the same",
    "remap": "The concept was wrong",
    "undo": "Taken back",
}


class Action(Struct, frozen=True, kw_only=True):
    graph: Line
    who: Line = ""
    why: Line = ""

    def run(self, session: Session) -> object:
        raise NotImplementedError

    def reason(self, default: str) -> str:
        return self.why.strip() or default


class Decide(Action, frozen=True, kw_only=True):
    verb: Verb
    abnormality: Line = ""
    attribute: Line = ""
    other: Line = ""

    def run(self, session: Session) -> object:
        names = {"abnormality": self.abnormality, "attribute": self.attribute, "other": self.other}
        why = self.reason(_REASONS[self.verb])
        with session.derive(write=True) as derivation:
            before = derivation.graph(self.graph)
            asked = Decision(graph=self.graph, verb=self.verb, who=self.who, why=why, **names)
            decision = record_decision(derivation, asked)
            changed = effect(before, derivation.graph(self.graph))
        what = "Undone" if self.verb == "undo" else f"Saved: {decision}"
        return _done(f"{what}. {changed}".strip(), None if self.verb == "undo" else decision)


class ReviewStudy(Action, frozen=True, kw_only=True):
    study: Line
    digest: Line
    add: list[Correction] = []
    remove: list[Correction] = []

    def run(self, session: Session) -> object:
        before = read_study(self.study, self.graph, workspace=session)
        if text_digest(before.text) != self.digest:
            raise AtagError("The report was amended while this page was open. Reload it.")
        verb = "Corrected" if self.add or self.remove else "Confirmed"
        review = review_study(
            self.study,
            self.graph,
            add=self.add,
            remove=self.remove,
            why=self.reason(f"{verb} against the report"),
            who=self.who,
            workspace=session,
        )
        changed = difference(before.findings, review.findings or [])
        return _done(f"{verb} study {self.study}. {changed}".strip(), review)


class UndoReview(Action, frozen=True, kw_only=True):
    study: Line
    review: Line

    def run(self, session: Session) -> object:
        why = self.reason(_REASONS["undo"])
        undo_review(
            self.study, self.graph, review=self.review, why=why, who=self.who, workspace=session
        )
        return _done(f"Undid the review of study {self.study}.")


class AddTerm(Action, frozen=True, kw_only=True):
    term: Line
    kind: Line
    concept: Line = ""
    type: Line = "pattern"

    def run(self, session: Session) -> object:
        row = self.term, self.concept, self.kind, self.type
        why = self.reason("The lexicon lacked it")
        term = add_term(*row, dataset=self.graph, why=why, who=self.who, workspace=session)
        return _done(f"Saved: {term}.", term)


class RemoveTerm(Action, frozen=True, kw_only=True):
    term: Line

    def run(self, session: Session) -> object:
        why = self.reason(_REASONS["undo"])
        term = remove_term(self.term, dataset=self.graph, why=why, who=self.who, workspace=session)
        return _done(f"Saved: {term}.")


class Complete(Action, frozen=True, kw_only=True):
    of: Purpose
    typed: Line
    abnormality: Line = ""
    attribute: Line = ""

    def run(self, session: Session) -> list[Choice]:
        with session.derive() as derivation:
            node = Node(self.abnormality, self.attribute)
            return choices(derivation, self.graph, self.of, self.typed, node)


ACTIONS: dict[str, type[Action]] = {
    "decide": Decide,
    "review": ReviewStudy,
    "undo-review": UndoReview,
    "add-term": AddTerm,
    "remove-term": RemoveTerm,
    "names": Complete,
}


def _done(message: str, record: Decision | Review | Term | None = None) -> dict[str, object]:
    return {"message": message, "undo": Undo.of(record)._asdict() if record else None}
