"""Reports for new images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from atag.certainty import WORDINGS, Wording
from atag.console import logger
from atag.errors import AtagError
from atag.images.read import Radiograph
from atag.model.drafts import Draft, Failure, drafts_frame, make_draft, only
from atag.model.run import Run
from atag.model.sensitivity import STEPS, Sensitivity, step_named
from atag.model.study_files import StudyFiles
from atag.model.study_images import StudyImages
from atag.model.study_sources import Batch, Studies
from atag.types import VIEWS, View

if TYPE_CHECKING:
    import polars as pl

MAX_DECODERS = 16
UNUSED_INDICATION = "The indication is not used: the model reads only the images."


@dataclass(frozen=True, slots=True)
class Drafts:
    """One study's draft at each step of sensitivity, and the images that were read."""

    steps: dict[Sensitivity, Draft]
    views: dict[View, Radiograph]


class ReportWriter:
    """A trained run, loaded once to write any number of reports.

    Args:
        run: A run folder.
        device: A torch device. By default a CUDA GPU if there is one, and else the CPU.
        force: Also read images that do not seem to be chest radiographs, and files that do not
            seem to be one study.

    Example:
        >>> writer = ReportWriter("run", device="cpu")
        >>> print(writer.write("frontal.png", "lateral.png"))
        >>> frame = writer.write_frame("studies.csv")
    """

    def __init__(
        self, run: Path | str, *, device: str | torch.device | None = None, force: bool = False
    ) -> None:
        self.model = Run.load(run, device).model
        self.force = force
        self.steps: list[Sensitivity] = list(STEPS) if self.model.plans else ["balanced"]

    def write(
        self,
        *images: Path | str,
        sensitivity: Sensitivity = "balanced",
        wording: Wording = "calibrated",
    ) -> Draft:
        """The report of one study, from its images in any order."""
        return only(self.write_all([StudyFiles.of([*map(Path, images)])], sensitivity, wording))

    def write_all(
        self,
        studies: Studies,
        sensitivity: Sensitivity = "balanced",
        wording: Wording = "calibrated",
    ) -> Iterator[Draft | Failure]:
        """A result for each study, in order. One that fails does not stop the rest.

        `studies` is a folder, a file or frame of `id`, `frontal` and `lateral`, or a list of
        `StudyFiles`.
        """
        for result in self.write_steps(Batch.of(studies).studies, [sensitivity], wording):
            yield result if isinstance(result, Failure) else result.steps[sensitivity]

    def write_frame(
        self,
        studies: Studies,
        sensitivity: Sensitivity = "balanced",
        wording: Wording = "calibrated",
    ) -> "pl.DataFrame":
        """As `write_all`, as a Polars frame. A study that failed has only `id` and `error`."""
        return drafts_frame(self.write_all(studies, sensitivity, wording), self.model.graph)

    def write_steps(
        self,
        studies: Sequence[StudyFiles],
        steps: Iterable[Sensitivity],
        wording: Wording = "calibrated",
        *,
        force: bool = False,
    ) -> Iterator[Drafts | Failure]:
        """As `write_all`, with a draft at each step of sensitivity from one look at the images."""
        steps = [step_named(step) for step in dict.fromkeys(steps)]
        if wording not in WORDINGS:
            raise AtagError(f"The wording is one of: {', '.join(WORDINGS)}.")
        if any(study.indication for study in studies):
            logger.warning(UNUSED_INDICATION)
        for batch in self._read_ahead(iter(studies), force or self.force):
            features = self._features(batch)
            usable = [row for row, study in enumerate(batch) if not study.failure]
            drafts = self._drafts([batch[row] for row in usable], features[usable], steps, wording)
            for study in batch:
                yield study.failure or next(drafts)

    def _read_ahead(
        self, studies: Iterator[StudyFiles], force: bool
    ) -> Iterator[list[StudyImages]]:
        """Threads decode the next batch while the model works on this one."""
        config = self.model.config
        decoders = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_DECODERS))

        def start(count: int) -> list[Future[StudyImages]]:
            return [
                decoders.submit(StudyImages.read, study, config.backbone, force)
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

    def _features(self, studies: Sequence[StudyImages]) -> Tensor:
        """Settle which images each study reads. Their features are zero for a missing view."""
        model = self.model
        features = torch.zeros(len(studies), len(VIEWS), *model.backbone.shape, dtype=torch.float16)
        images = [image for study in studies for image in study.candidates]
        if not images:
            return features
        extracted = model.backbone.extract_features(images)
        known = list(compress(VIEWS, model.visual.known_views.tolist()))
        distances = {}
        if model.familiarity.fitted:
            distances = dict(zip(images, model.familiarity(extracted).tolist(), strict=True))
        by_file = dict(zip((image.path for image in images), extracted, strict=True))
        for row, study in enumerate(studies):
            study.choose_views(distances, known)
            for view, image in study.views.items():
                features[row, VIEWS.index(view)] = by_file[image.path]
        return features

    def _drafts(
        self,
        studies: Sequence[StudyImages],
        features: Tensor,
        steps: Sequence[Sensitivity],
        wording: Wording,
    ) -> Iterator[Drafts]:
        model = self.model
        classified = model.classify(features)
        predictions = {step: model.describe(classified, STEPS[step], wording) for step in steps}
        localises = model.localises.tolist()
        for row, study in enumerate(studies):
            drafts = {
                step: make_draft(
                    predicted,
                    row,
                    model.graph,
                    id=study.id,
                    sensitivity=step,
                    images=study.views,
                    localises=localises,
                    notes=study.notes + study.unused,
                    refused=study.refused,
                    unused=study.unused,
                )
                for step, predicted in predictions.items()
            }
            yield Drafts(drafts, study.views)
