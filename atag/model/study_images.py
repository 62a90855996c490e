"""From a study's files to the one or two images that the model reads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from atag.errors import AtagError
from atag.images.formats import read_filing
from atag.images.read import REPAIRS, Radiograph, read_radiograph
from atag.images.views import choose_views
from atag.model.config import BackboneConfig
from atag.model.drafts import Failure
from atag.model.study_files import StudyFiles
from atag.model.study_names import find_mismatch, named_alike, stem
from atag.types import VIEWS, View

FAMILIAR = 0.8
"""The distance within which a run's features outweigh a borderline objection."""
ODDS_PER_DISTANCE = 30
"""What lying nearer to one view's mean features adds to its log odds."""
NOTABLE_ODDS, PLAIN_ODDS = 2, 5
"""Log odds against the stated views, from which they get a note, and are overruled."""

FORCE_HINT = " To read it anyway, use --force (in Python, force=True)."
_ONE_AT_A_TIME = "Give one study at a time, or a folder or table of studies."
_EACH_A_STUDY = "If each is a study, give their own folder."


@dataclass(slots=True, repr=False)
class StudyImages:
    files: StudyFiles
    force: bool
    """Whether to read on past doubts: about a chest, or about files that may be two studies."""
    candidates: list[Radiograph] = field(default_factory=list)
    """The images that are worth showing to the backbone."""
    by_header: bool = False
    """Whether DICOM headers show that the files are one study."""
    views: dict[View, Radiograph] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, files: StudyFiles, backbone: BackboneConfig, force: bool) -> "StudyImages":
        study = cls(files, force)
        try:
            study.by_header = study._one_by_headers()
        except AtagError as error:
            study.refused.append(str(error))
        else:
            if study.by_header or study._names_agree():
                study._decode(backbone)
        return study

    def choose_views(
        self, distances: Mapping[Radiograph, Sequence[float]], known: Sequence[View] = VIEWS
    ) -> None:
        """Fill `views`, with a second opinion from the run.

        `distances` are those of its out-of-distribution detector, if that is fitted, and `known`
        are the views that it was trained on.
        """
        images = []
        for image in self.candidates:
            objection = image.objection
            if to_views := distances.get(image):
                if min(to_views) > 1:
                    objection = objection or "it is unlike all the run's training images"
                elif min(to_views) < FAMILIAR and image.borderline:
                    objection = None
                if len(known) == len(VIEWS):
                    lean = ODDS_PER_DISTANCE * (to_views[1] - to_views[0])
                    image = replace(image, pixel_score=image.pixel_score + lean)
            if not objection or self._keeps(image, objection):
                images.append(image)
        if self.by_header or self._few_enough(images):
            self._choose(self._with_checked_views(images))
        for view in [view for view in self.views if view not in known]:
            why = f"{self.views.pop(view).path}, as the run has seen no {view} view."
            (self.unused if self.views else self.refused).append(f"Not used: {why}")

    @property
    def id(self) -> str:
        """Files that are named one by one give a study the name of the first that is read."""
        read = [image.path for image in self.views.values()]
        if self.files.origin != "arguments" or not read:
            return self.files.id
        return stem(next(path for path, _ in self.files.images if path in read))

    @property
    def failure(self) -> Failure | None:
        """A file that the user named must be read. One that was only found may be left out."""
        if self.views and (self.files.origin == "folder" or not self.refused):
            return None
        forceable = all(reason.endswith(FORCE_HINT) for reason in self.refused or [""])
        reason = " ".join(self.refused).replace(FORCE_HINT, "") or "No image is named."
        return Failure(self.files.id, reason + FORCE_HINT if forceable else reason, forceable)

    def _keeps(self, image: Radiograph, objection: str) -> bool:
        """Record an objection, and tell whether the image is read in spite of it."""
        return self._overrules(f"{image.path} does not seem to be a chest radiograph: {objection}.")

    def _overrules(self, doubt: str) -> bool:
        if self.force:
            self.notes.append(f"{doubt} It was read anyway.")
        else:
            self.refused.append(doubt + FORCE_HINT)
        return self.force

    def _one_by_headers(self) -> bool:
        """Whether DICOM headers show that the files are one study. Raises if they show two."""
        if len(self.files.images) < 2:
            return True
        filings = {path: read_filing(path) for path, _ in self.files.images}
        for (first, its), (second, other) in combinations(filings.items(), 2):
            if its and other and (what := its.differs_from(other)):
                raise AtagError(
                    f"{first} and {second} are of different {what}, by their DICOM headers. "
                    + _ONE_AT_A_TIME
                )
        return all(filing and filing.study[0] for filing in filings.values())

    def _names_agree(self) -> bool:
        if not (mismatch := find_mismatch([path for path, _ in self.files.images])):
            return True
        doubt = f"{mismatch.first} and {mismatch.second} are named as files of different studies."
        if self.files.origin == "table" and not mismatch.certain:
            self.notes.append(f"{doubt} They were read as one, as the table says.")
            return True
        return self._overrules(doubt)

    def _few_enough(self, images: list[Radiograph]) -> bool:
        """With a view repeated, pairing one frontal with one lateral would be a guess."""
        counts = Counter(image.frontal_score > 0 for image in images)
        most = {"table": 0, "arguments": len(images), "folder": max(counts.values(), default=0)}
        if most[self.files.origin] <= 2 or named_alike([image.path for image in images]):
            return True
        return self._overrules(
            f"{images[0].path} comes with {len(images) - 1} other images ({counts[True]} frontal "
            f"and {counts[False]} lateral in all), and nothing shows that they are one study. "
            + (_ONE_AT_A_TIME if self.files.origin == "arguments" else _EACH_A_STUDY)
        )

    def _decode(self, backbone: BackboneConfig) -> None:
        for path, view in dict.fromkeys(self.files.images):
            try:
                image = read_radiograph(path, backbone.image_size, view, repair=backbone.repair)
            except AtagError as error:
                self.refused.append(str(error))
                continue
            if image.objection and not (image.borderline or self.force):
                self._keeps(image, image.objection)
            elif not image.special_view or self._overrules(
                f"{image.path} is {image.special_view}, by its DICOM header. Drafts are for "
                "routine frontal and lateral views."
            ):
                self.candidates.append(image)

    def _with_checked_views(self, images: list[Radiograph]) -> list[Radiograph]:
        """Where the pixels plainly contradict stated views, they decide all of the study's."""
        against = {
            image: abs(image.pixel_score)
            for image in images
            if image.pixel_score * image.frontal_score < 0
        }
        overruled = sum(against.values()) > PLAIN_ODDS
        for image, odds in against.items():
            if overruled or odds > NOTABLE_ODDS:
                seen = "frontal" if image.pixel_score > 0 else "lateral"
                self.notes.append(
                    f"{image.path} is marked as {image.stated_view}, but looks {seen}. "
                    f"It was read as {seen if overruled else image.stated_view}."
                )
        return [replace(image, stated_view=None) for image in images] if overruled else images

    def _choose(self, images: list[Radiograph]) -> None:
        chosen = choose_views([(image.frontal_score, image) for image in images])
        self.views = {view: image for view, image in zip(VIEWS, chosen, strict=True) if image}
        for image in images:
            if image.misoriented:
                self.notes.append(
                    f"{image.path}: the pixels contradict the orientation in its DICOM header, "
                    "which was disregarded. Check left and right."
                )
            if any(image is other for other in chosen):
                self.notes += [f"{image.path}: {REPAIRS[repair]}." for repair in image.repairs]
            else:
                view = "frontal" if image.frontal_score > 0 else "lateral"
                self.unused.append(f"Not used: {image.path}, as another image is the {view} view.")
