"""Reports for new images."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import torch
from msgspec import Struct

from atag.console import say
from atag.errors import AtagError
from atag.model.images import Radiograph, read_radiograph
from atag.model.run import Run
from atag.model.study_files import StudyFiles
from atag.model.views import VIEWS, choose_views

NOTICE = "A research draft, written by a model. It is not a diagnosis."

Views = tuple[Radiograph | None, Radiograph | None]


class DraftFinding(Struct, frozen=True):
    abnormality: str
    concept: str
    probability: float
    reported: bool
    """Whether the report says that it is, or may be, there."""
    attributes: dict[str, float]


class Draft(Struct, frozen=True):
    id: str
    report: str
    findings: list[DraftFinding]
    images: dict[str, str]
    """The file that was read for each view."""
    notice: str = NOTICE


class Failure(Struct, frozen=True):
    id: str
    reason: str


class ReportWriter:
    """A trained run, loaded once to write any number of reports."""

    def __init__(self, run: Path | str) -> None:
        self.model = Run.load(Path(run)).model

    def write(self, *images: Path | str) -> Draft:
        """The report of one study, from its images in any order."""
        (result,) = self.write_all([StudyFiles.of([Path(image) for image in images])])
        if isinstance(result, Failure):
            raise AtagError(result.reason)
        return result

    def write_all(self, studies: Iterable[StudyFiles]) -> Iterator[Draft | Failure]:
        """A result for each study, in order. One that fails does not stop the rest."""
        studies = iter(studies)
        with ThreadPoolExecutor() as decoders:
            while batch := list(islice(studies, self.model.config.search.batch_size)):
                opened = list(zip(batch, decoders.map(self._open, batch), strict=True))
                drafts = self._drafts([(s.id, v) for s, v in opened if isinstance(v, tuple)])
                for _, views in opened:
                    yield views if isinstance(views, Failure) else next(drafts)

    def _open(self, study: StudyFiles) -> Views | Failure:
        if not study.images:
            return Failure(study.id, "No image is named.")
        try:
            size = self.model.config.backbone.image_size
            images = [read_radiograph(path, size, view) for path, view in study.images]
        except AtagError as error:
            return Failure(study.id, str(error))
        views = choose_views([(image.frontal_score, image) for image in images])
        for image in images:
            if all(image is not chosen for chosen in views):
                say(f"Not used: {image.path}, as the study has another image of that view.")
        return views

    def _drafts(self, studies: Sequence[tuple[str, Views]]) -> Iterator[Draft]:
        slots = [image for _, views in studies for image in views]
        features = torch.zeros(len(slots), *self.model.backbone.shape, dtype=torch.float16)
        seen = self.model.backbone.see([image for image in slots if image])
        features[torch.tensor([image is not None for image in slots])] = seen
        readings = self.model.read(features.unflatten(0, (len(studies), len(VIEWS))))
        for row, (study, views) in enumerate(studies):
            report = readings.reports[row]
            findings = self._findings(
                report, readings.abnormalities[row].tolist(), readings.attributes[row].tolist()
            )
            read = zip(VIEWS, views, strict=True)
            yield Draft(study, report, findings, {v: str(image.path) for v, image in read if image})

    def _findings(
        self, report: str, abnormalities: list[float], attributes: list[float]
    ) -> list[DraftFinding]:
        said = self.model.checklist.asserted(report)
        pairs = iter(attributes)
        return [
            DraftFinding(
                abnormality=node.name,
                concept=node.concept,
                probability=round(abnormalities[column], 6),
                reported=column in said,
                attributes={attribute.name: round(next(pairs), 6) for attribute in node.attributes},
            )
            for column, node in enumerate(self.model.graph.abnormalities)
        ]
