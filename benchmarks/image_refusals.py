"""How often images are refused, read as the right view, and set upright.

python benchmarks/image_refusals.py RUN --group NAME VIEW FILE... [--group ...] [--unchanged]

VIEW is `frontal`, `lateral`, or `none` for images that show no chest. A FILE that starts with @
lists files, one a line. At most 200 of a group are also changed in several ways.
"""

import argparse
import io
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image, ImageOps

from atag.images.formats import ImageFile, Upload
from atag.images.read import Radiograph, read_radiograph
from atag.model.drafts import Failure
from atag.model.generate import ReportWriter
from atag.model.study_files import StudyFiles

SAMPLE = 200
Change = Callable[[Image.Image], Image.Image]
CHANGES: dict[str, tuple[Change, int]] = {  # with the quarter turns that undo each
    "turned left": (lambda image: image.rotate(90, expand=True), 3),
    "upside down": (lambda image: image.rotate(180), 2),
    "as negatives": (ImageOps.invert, 0),
    "darkened": (lambda image: image.point(lambda grey: 255 * (grey / 255) ** 1.8), 0),
    "equalised": (ImageOps.equalize, 0),
    "in a white border": (lambda image: ImageOps.expand(image, 30, 255), 0),
}


def changed(path: Path, change: Change) -> Upload:
    change(Image.open(path).convert("L")).save(jpeg := io.BytesIO(), "JPEG", quality=75)
    return Upload(path.name, jpeg.getvalue())


def outcome(image: Radiograph, view: str, turns: int, negative: bool) -> str:
    if image.objection:
        return "refused"
    if (image.placement.turns, image.inverted) != (turns, negative):
        return "turned or inverted otherwise"
    return (
        "right" if view == ("frontal" if image.frontal_score > 0 else "lateral") else "wrong view"
    )


def count(
    name: str, files: Sequence[ImageFile], view: str, turns: int = 0, negative: bool = False
) -> None:
    outcomes = Counter(outcome(read_radiograph(file, 224), view, turns, negative) for file in files)
    print(f"{name}, of {len(files)}: {dict(outcomes.most_common())}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, fromfile_prefix_chars="@")
    parser.add_argument("run", type=Path)
    parser.add_argument("--group", nargs="+", action="append", required=True)
    parser.add_argument("--unchanged", action="store_true", help="Skip the changed images.")
    given = parser.parse_args()
    writer = ReportWriter(given.run)
    for name, view, *names in given.group:
        files = list(map(Path, names))
        sample = files[:: -(-len(files) // SAMPLE)]
        count(name, files, view)
        for label, (change, turns) in (
            CHANGES.items() if view != "none" and not given.unchanged else ()
        ):
            variants = [changed(path, change) for path in sample]
            count(f"  {label}", variants, view, turns, change is ImageOps.invert)
        results = writer.write_all([StudyFiles.of([file]) for file in files])
        outcomes = Counter(
            "refused" if isinstance(result, Failure) else min(result.images) for result in results
        )
        print(f"  with the run, of {len(files)}: {dict(outcomes.most_common())}", flush=True)


if __name__ == "__main__":
    main()
