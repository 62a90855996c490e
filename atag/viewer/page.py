"""One self-contained HTML page for each study."""

import base64
import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from atag.certainty import Wording
from atag.images.placement import Point
from atag.images.read import Radiograph
from atag.io.atomic import atomic_path, refuse_existing
from atag.io.html import render_page
from atag.model.drafts import NOTICE, Draft, Failure, as_text
from atag.model.generate import Drafts, ReportWriter
from atag.model.sensitivity import Sensitivity
from atag.model.study_sources import Batch, Studies
from atag.types import View

PREVIEW_SIDE = 768


class Shown(msgspec.Struct, frozen=True):
    """All that the page shows of a study."""

    drafts: list[Draft]
    """From the most specific to the most sensitive."""
    sensitivity: Sensitivity
    previews: dict[View, str]
    """JPEG data URLs of the pixels alone, with nothing else from the files."""
    peaks: dict[str, dict[View, Point]]
    """Each abnormality's, as fractions of the previews."""

    @classmethod
    def of(cls, drafts: Drafts, sensitivity: Sensitivity) -> "Shown":
        previews = {view: _preview(image) for view, image in drafts.views.items()}
        peaks = {
            finding.abnormality: {
                view: drafts.views[view].placement.from_given(*point)
                for view, point in finding.peak.items()
            }
            for finding in drafts.steps[sensitivity].findings
        }
        return cls(list(drafts.steps.values()), sensitivity, previews, peaks)


def render(shown: Shown | None, upload_limit: int = 0) -> str:
    """A study's page, or else the server's empty one."""
    return render_page(
        "atag.viewer",
        "study.html",
        shown=msgspec.to_builtins(shown),
        notice=NOTICE,
        upload_limit=upload_limit,
    )


def write_pages(
    writer: ReportWriter,
    studies: Studies,
    folder: Path | str,
    sensitivity: Sensitivity = "balanced",
    wording: Wording = "calibrated",
) -> Iterator[Draft | Failure]:
    """As `writer.write_all`, and each draft gets a page in `folder`. None is overwritten.

    >>> results = list(write_pages(ReportWriter("run"), "studies.csv", "pages"))
    """
    files = Batch.of(studies).studies
    names = list(_page_names([study.id for study in files]))
    for name in names:
        refuse_existing(Path(folder, name))
    results = writer.write_steps(files, [*writer.steps, sensitivity], wording)
    for study, name, result in zip(files, names, results, strict=True):
        if isinstance(result, Failure):
            yield result
            continue
        draft = result.steps[sensitivity]
        if draft.id != as_text(study.id):  # the file that it was named after was not used
            (name,) = _page_names([draft.id])
        with atomic_path(Path(folder, name)) as page:
            page.write_text(render(Shown.of(result, sensitivity)), encoding="utf-8")
        yield draft


def _page_names(ids: Sequence[str]) -> Iterator[str]:
    """The id where that is a safe name on any disk, and else what is safe of it, with a hash."""
    spellings = Counter(study.casefold() for study in ids)
    for study in ids:
        name = re.sub(r"[^\w.-]+", "_", study, flags=re.ASCII).strip("._-")[:100]
        if not name or name != study or spellings[study.casefold()] > 1:
            name = f"{name or 'study'}-{hashlib.sha256(ascii(study).encode()).hexdigest()[:8]}"
        yield f"{name}.html"


def _preview(image: Radiograph) -> str:
    image.preview(PREVIEW_SIDE).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
