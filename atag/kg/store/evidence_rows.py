"""A dataset's studies, findings and example sentences as rows. All of it is patient data."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from atag.kg.evidence import Mention, StudyEvidence
from atag.kg.store.rows import LinkType, Part, Row, prefix

LABELS = ("Example", "Study", "Evidence")
"""In the order of deletion: `Evidence` goes last, so an interrupted removal is taken up again."""

HAS_FINDING = LinkType("Study", "HAS_FINDING", "Concept")
EXAMPLES_PER_KIND = 5
_STUDIES_PER_PART = 2_000


def parts(
    workspace: str, dataset: str, revision: str, studies: Iterable[StudyEvidence]
) -> Iterator[Part]:
    """Parts that only add. The `Evidence` node has its revision only once all of them are in."""

    def new_part(loaded: str = "") -> Part:
        part = Part(workspace, ("evidence", dataset), labels=())
        part.add_node("Evidence", part.prefix, {"dataset": dataset, "revision": loaded})
        return part

    concepts = prefix(workspace, "ontology")
    examples: Counter[tuple[str, str, str]] = Counter()
    remaining = iter(studies)
    while batch := list(islice(remaining, _STUDIES_PER_PART)):
        part = new_part()
        for study in batch:
            key = part.prefix + prefix(study.id)
            identity = {"id": study.id, "patient": study.patient, "split": study.split}
            part.add_node("Study", key, {"dataset": dataset, **identity})
            for mention in study.mentions:
                part.add_link(HAS_FINDING, key, concepts + mention.concept, **_finding(mention))
            for number, mention in enumerate(study.examples):
                kinds = [
                    (mention.abnormality, mention.status, a) for a in ("", *mention.attributes)
                ]
                if any(examples[kind] < EXAMPLES_PER_KIND for kind in kinds):
                    examples.update(kinds)
                    source = {"dataset": dataset, "study": study.id, "sentence": mention.sentence}
                    part.add_node("Example", f"{key}{number}", _finding(mention) | source)
        yield part
    yield new_part(revision)


def _finding(mention: Mention) -> Row:
    return {key: getattr(mention, key) for key in ("abnormality", "status", "attributes")}
