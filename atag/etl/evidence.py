"""Studies, findings and sentences for a store. Nothing loads them unless it is asked to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.datasets import Origin, read_dataset
from atag.etl.catalogue.schema import attributes, findings, studies
from atag.etl.quotes import Quoter
from atag.kg.evidence import Mention, StudyEvidence
from atag.workspace import Workspace


def study_evidence(dataset: str, workspace: Workspace | None = None) -> Iterator[StudyEvidence]:
    """Stream every study of a dataset, with what counts as present, absent or uncertain in it.

    Where annotations say what is present, the text gives their sentences and the other statuses.
    """
    with open_catalogue(workspace) as catalogue:
        origin = read_dataset(catalogue, dataset).origin
        own = sa.select(studies.c.key).where(studies.c.dataset == dataset).order_by(studies.c.key)
        for keys in batches(catalogue.scalars(own).all()):
            described = defaultdict(list)
            query = sa.select(*attributes.c["study", "number", "name"])
            for study, number, name in catalogue.execute(query.where(attributes.c.study.in_(keys))):
                described[study, number].append(name)
            found = defaultdict(list)
            rows = (
                findings.select().where(findings.c.study.in_(keys)).order_by(*findings.primary_key)
            )
            for finding in catalogue.execute(rows):
                found[finding.study].append((finding, described[finding.study, finding.number]))
            chosen = studies.select().where(studies.c.key.in_(keys)).order_by(studies.c.key)
            for study in catalogue.execute(chosen).all():
                mentions = _mentions(
                    found[study.key], Quoter(study.id, study.text, study.codes), origin
                )
                yield StudyEvidence(study.id, study.patient, study.split, tuple(mentions))


def _mentions(
    found: Sequence[tuple[Any, list[str]]], quoter: Quoter, origin: Origin
) -> Iterator[Mention]:
    asserted = {
        finding.abnormality: finding
        for finding, _ in reversed(found)
        if finding.origin == "text" and finding.status != "absent"
    }
    for finding, names in found:
        if finding.origin == origin or finding.status != "present":
            said = (
                finding if finding.origin == "text" else asserted.get(finding.abnormality, finding)
            )
            sentence = quoter.quote(said.origin, said.start, said.end)
            yield Mention(
                finding.abnormality, finding.concept, finding.status, tuple(sorted(names)), sentence
            )
