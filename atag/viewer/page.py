"""One self-contained HTML page for each study."""

import base64
import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from atag.images.formats import ImageFile
from atag.images.read import read_radiograph
from atag.io.atomic import atomic_path, refuse_existing
from atag.io.html import render_page
from atag.model.drafts import NOTICE, Draft, Failure, as_text
from atag.model.generate import Drafts, ReportWriter
from atag.model.sensitivity import Sensitivity
from atag.model.study_files import StudyFiles
from atag.types import View

PREVIEW_SIDE = 768


class Shown(msgspec.Struct, frozen=True):
    """All that the page shows of a study."""

    drafts: list[Draft]
    """From the most specific to the most sensitive."""
    sensitivity: Sensitivity
    previews: dict[View, str]
    """JPEG data URLs of the pixels alone, with nothing else from the files."""

    @classmethod
    def of(cls, study: StudyFiles, drafts: Drafts, sensitivity: Sensitivity) -> "Shown":
        files = {as_text(file): file for file, _ in study.images}
        read = drafts[sensitivity].images
        previews = {view: _preview(files[name]) for view, name in read.items()}
        return cls(list(drafts.values()), sensitivity, previews)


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
    studies: Sequence[StudyFiles],
    folder: Path | str,
    sensitivity: Sensitivity = "balanced",
) -> Iterator[Draft | Failure]:
    """As `writer.write_all`, and each draft gets a page in `folder`. None is overwritten."""
    pages = [Path(folder, name) for name in _page_names([study.id for study in studies])]
    for page in pages:
        refuse_existing(page)
    results = writer.write_steps(studies, [*writer.steps, sensitivity])
    for study, page, result in zip(studies, pages, results, strict=True):
        if isinstance(result, Failure):
            yield result
            continue
        with atomic_path(page) as draft:
            draft.write_text(render(Shown.of(study, result, sensitivity)), encoding="utf-8")
        yield result[sensitivity]


def _page_names(ids: Sequence[str]) -> Iterator[str]:
    """The id where that is a safe name on any disk, and else what is safe of it, with a hash."""
    spellings = Counter(study.casefold() for study in ids)
    for study in ids:
        name = re.sub(r"[^\w.-]+", "_", study, flags=re.ASCII).strip("._-")[:100]
        if not name or name != study or spellings[study.casefold()] > 1:
            name = f"{name or 'study'}-{hashlib.sha256(ascii(study).encode()).hexdigest()[:8]}"
        yield f"{name}.html"


def _preview(file: ImageFile) -> str:
    read_radiograph(file, 224).preview(PREVIEW_SIDE).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
