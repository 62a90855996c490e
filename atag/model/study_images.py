"""From a study's files to the one or two images that the model reads."""

from dataclasses import dataclass, field

from atag.errors import AtagError
from atag.images.formats import read_filing
from atag.images.read import REPAIRS, Radiograph, read_radiograph
from atag.images.views import choose_views
from atag.model.study_files import StudyFiles
from atag.types import VIEWS, View


@dataclass(slots=True)
class StudyImages:
    files: StudyFiles
    force: bool
    """Whether to keep images that seem to be no chest radiographs."""
    views: dict[View, Radiograph] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, files: StudyFiles, size: int, force: bool) -> "StudyImages":
        study, images = cls(files, force), []
        for path, view in files.images:
            try:
                image = read_radiograph(path, size, view)
            except AtagError as error:
                study.refused.append(str(error))
                continue
            if not image.objection or study.keeps(image, image.objection):
                images.append(image)
        study._choose(images)
        return study

    @property
    def failure(self) -> str | None:
        """A file that the user named must be read. One that was only found may be left out."""
        if self.views and (self.files.found or not self.refused):
            return None
        return " ".join(self.refused) or "No image is named."

    def keeps(self, image: Radiograph, objection: str) -> bool:
        """Record an objection, and tell whether the image is read in spite of it."""
        doubt = f"{image.path} seems to be no chest radiograph: {objection}."
        if self.force:
            self.notes.append(f"{doubt} It was read all the same.")
        else:
            self.refused.append(f"{doubt} If it is one, use --force.")
        return self.force

    def keep_only(self, views: list[View]) -> None:
        for view in [view for view in self.views if view not in views]:
            message = f"Not used: {self.views.pop(view).path}, as the run has seen no {view} view."
            (self.notes if self.views else self.refused).append(message)

    def _choose(self, images: list[Radiograph]) -> None:
        chosen = choose_views([(image.frontal_score, image) for image in images])
        self.views = {view: image for view, image in zip(VIEWS, chosen, strict=True) if image}
        for image in images:
            if any(image is other for other in chosen):
                self.notes += [f"{image.path}: {REPAIRS[repair]}." for repair in image.repairs]
            else:
                self.notes.append(f"Not used: {image.path}, as another image has that view.")

        paths = [image.path for image in self.views.values()]
        if len({filing.patient for filing in map(read_filing, paths) if filing} - {""}) > 1:
            self.views = {}
            self.refused.append(
                f"{paths[0]} and {paths[1]} are of different patients, by their DICOM headers. "
                "Give one study at a time, or their folder."
            )
