"""Reports for new images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from atag.model.drafts import Draft, Failure, as_text, findings_of, only, sentences_of
from atag.model.run import Run
from atag.model.sensitivity import STEPS, Sensitivity, step_named
from atag.model.study_files import StudyFiles
from atag.model.study_images import StudyImages
from atag.types import VIEWS

MAX_DECODERS = 16

Drafts = dict[Sensitivity, Draft]


class ReportWriter:
    """A trained run, loaded once to write any number of reports.

    With `force`, it also reads images that seem to be no chest radiographs.
    """

    def __init__(self, run: Path | str, *, force: bool = False) -> None:
        self.model = Run.load(Path(run)).model
        self.force = force
        self.steps: list[Sensitivity] = list(STEPS) if self.model.plans else ["balanced"]

    def write(self, *images: Path | str, sensitivity: Sensitivity = "balanced") -> Draft:
        """The report of one study, from its images in any order."""
        return only(self.write_all([StudyFiles.of([*map(Path, images)])], sensitivity))

    def write_all(
        self, studies: Iterable[StudyFiles], sensitivity: Sensitivity = "balanced"
    ) -> Iterator[Draft | Failure]:
        """A result for each study, in order. One that fails does not stop the rest."""
        for result in self.write_steps(studies, [sensitivity]):
            yield result if isinstance(result, Failure) else result[sensitivity]

    def write_steps(
        self, studies: Iterable[StudyFiles], steps: Iterable[Sensitivity]
    ) -> Iterator[Drafts | Failure]:
        """As `write_all`, with a draft at each step of sensitivity from one look at the images."""
        steps = [step_named(step) for step in dict.fromkeys(steps)]
        for batch in self._read_ahead(iter(studies)):
            features = self._see(batch)
            usable = [row for row, study in enumerate(batch) if not study.failure]
            drafts = self._drafts([batch[row] for row in usable], features[usable], steps)
            for study in batch:
                yield Failure(study.files.id, study.failure) if study.failure else next(drafts)

    def _read_ahead(self, studies: Iterator[StudyFiles]) -> Iterator[list[StudyImages]]:
        """Threads decode the next batch while the model works on this one."""
        config = self.model.config
        decoders = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_DECODERS))

        def start(count: int) -> list[Future[StudyImages]]:
            return [
                decoders.submit(StudyImages.read, study, config.backbone.image_size, self.force)
                for study in islice(studies, count)
            ]

        try:
            batch = start(min(8, config.search.batch_size))  # the model has to wait for the first
            while batch:
                following = start(min(2 * len(batch), config.search.batch_size))
                yield [study.result() for study in batch]
                batch = following
        finally:
            decoders.shutdown(cancel_futures=True)

    def _see(self, studies: Sequence[StudyImages]) -> Tensor:
        """Features, which are zero for a missing view. Unfamiliar images are taken out."""
        backbone = self.model.backbone
        features = torch.zeros(len(studies), len(VIEWS), *backbone.shape, dtype=torch.float16)
        known = self.model.visual.known_views.tolist()
        for study in studies:
            study.keep_only([view for view, is_known in zip(VIEWS, known, strict=True) if is_known])
        slots = [(row, view) for row, s in enumerate(studies) if not s.failure for view in s.views]
        if not slots:
            return features
        seen = backbone.extract_features([studies[row].views[view] for row, view in slots])
        familiar = self.model.familiarity(seen).tolist()
        for (row, view), image, usual in zip(slots, seen, familiar, strict=True):
            study = studies[row]
            if usual or study.keeps(
                study.views[view], "it is unlike all the run's training images"
            ):
                features[row, VIEWS.index(view)] = image
            else:
                del study.views[view]
        return features

    def _drafts(
        self, studies: Sequence[StudyImages], features: Tensor, steps: Sequence[Sensitivity]
    ) -> Iterator[Drafts]:
        graph = self.model.graph
        readings = {step: self.model.predict(features, STEPS[step]) for step in steps}
        reports = {step: read.reports for step, read in readings.items()}
        for row, study in enumerate(studies):
            yield {
                step: Draft(
                    id=as_text(study.files.id),
                    report=reports[step][row],
                    findings=findings_of(read, row, graph),
                    sentences=sentences_of(read, row, graph, study.views),
                    sensitivity=step,
                    images={view: as_text(image.path) for view, image in study.views.items()},
                    notes=[*map(as_text, study.notes)],
                    refused=[*map(as_text, study.refused)],
                )
                for step, read in readings.items()
            }
