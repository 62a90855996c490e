"""The review page's views, each rendered from the parameters of its address."""

import io
from collections.abc import Mapping
from functools import partial

import msgspec

from atag.errors import AtagError
from atag.etl.catalogue.corrections import Review, Term, text_digest
from atag.etl.catalogue.datasets import NO_DATASET
from atag.io.html import render_page
from atag.io.tables import write_rows
from atag.kg.curation import Decision
from atag.review.accuracy import extractor_accuracy, unreviewed
from atag.review.addresses import Place, address, parsed, subject_address
from atag.review.history import history
from atag.review.queue_view import LISTED, queue_values
from atag.review.reports import PAGE, Query, find_reports, matching_keys
from atag.review.session import Session
from atag.review.studies import Correction, difference, keys_of, read_studies
from atag.review.terms import SAMPLE, added_terms, unknown_phrases


class Views:
    """The views of one request. The method of each name gives the values of its template."""

    NAMES = ("queue", "reports", "study", "phrases", "accuracy", "history")

    def __init__(self, session: Session, parameters: Mapping[str, str]) -> None:
        self.session = session
        self.place, self.query = parsed(parameters, Place), parsed(parameters, Query)
        with session.derive() as derivation:
            self.graphs, self.datasets = derivation.names, derivation.datasets
            if not self.graphs:
                raise AtagError(NO_DATASET)
            self.graph = self.place.graph or self.graphs[0]
            self.dataset = derivation.sources(self.graph)[0].name
        self.asked = {"graph": self.dataset, **msgspec.to_builtins(self.query)}

    def render(self, view: str) -> tuple[str, int]:
        """The page, and its HTTP status."""
        of_graph = view in ("queue", "history")
        frame = {
            "view": "reports" if view == "study" else view,
            "graph": self.graph if of_graph else self.dataset,
            "graphs": self.graphs if of_graph else list(self.datasets),
            "address": address,
        }
        try:
            return render_page(__package__, f"{view}.html", **frame, **getattr(self, view)()), 200
        except AtagError as error:
            return render_page(__package__, "refusal.html", **frame, error=error), 422

    def queue(self) -> dict[str, object]:
        with self.session.derive() as derivation:
            return queue_values(derivation, self.graph, self.place)

    def reports(self) -> dict[str, object]:
        first = self.place.at
        values = {
            "query": self.query,
            "origin": self.datasets[self.dataset].origin,
            "first": first,
            "size": PAGE,
            "listed": partial(address, "reports", **self.asked),
            "study_address": partial(address, "study", **self.asked),
        }
        try:
            found = find_reports(self.dataset, self.query, first=first, workspace=self.session)
        except AtagError as error:  # shown under the form, so that it can be put right
            return values | {"error": error}
        return values | {"error": None, "found": found}

    def study(self) -> dict[str, object]:
        """Without a key, the first that meets the query."""
        key = self.place.key
        with self.session.derive() as derivation:
            dataset = derivation.dataset(self.dataset)
            keys, _ = matching_keys(derivation, dataset, self.query, key)
            at = keys.index_of(key) if key else 0
            if at is None or keys.is_empty():
                raise AtagError("There is no such study. Choose one among the reports.")
            [study] = read_studies(derivation.catalogue, [keys[at]])
            extracted = unreviewed(derivation, dataset, [study.key])[0] if study.review else study
        return {
            "study": study,
            "corrected": difference(extracted.findings, study.findings),
            "digest": text_digest(study.text),
            "findings": msgspec.to_builtins([Correction.of(finding) for finding in study.findings]),
            "here": address("study", **self.asked, key=study.key),
            "back": address("reports", **self.asked, at=at - at % PAGE),
            "following": at + 1 < len(keys) and address("study", **self.asked, key=keys[at + 1]),
        }

    def phrases(self) -> dict[str, object]:
        return {
            "phrases": unknown_phrases(self.dataset, workspace=self.session),
            "terms": added_terms(self.dataset, workspace=self.session),
            "sample": SAMPLE,
        }

    def accuracy(self) -> dict[str, object]:
        return {"accuracy": extractor_accuracy(self.dataset, workspace=self.session)}

    def history(self) -> dict[str, object]:
        entries = history(self.graph, workspace=self.session)
        page = entries[self.place.at : self.place.at + LISTED]
        ids = [entry.record.study for entry in page if isinstance(entry.record, Review)]
        with self.session.derive() as derivation:
            keys = keys_of(derivation.catalogue, self.graph, ids)

        def link(record: Decision | Review | Term) -> str | None:
            if isinstance(record, Review) and record.study in keys:
                return address("study", graph=self.graph, key=keys[record.study])
            if isinstance(record, Decision) and record.verb != "undo":
                return subject_address(self.graph, record.subject)
            return None

        return {
            "entries": page,
            "link": link,
            "first": self.place.at,
            "size": LISTED,
            "total": len(entries),
            "listed": partial(address, "history", graph=self.graph),
        }

    def lexicon_file(self) -> str:
        rows = (term.row.values() for term in added_terms(self.dataset, workspace=self.session))
        write_rows(stream := io.StringIO(), ["term", "concept", "kind", "type"], map(list, rows))
        return stream.getvalue()
