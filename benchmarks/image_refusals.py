"""How many chests are refused, and how many other images, by the rules alone and with a run.

python benchmarks/image_refusals.py RUN OTHERS

The chests are the test split of the run's snapshot. OTHERS is a folder of images that show none.
"""

import argparse
import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageFilter, ImageOps

from atag.images.formats import ImageFile, Upload
from atag.images.read import read_radiograph
from atag.model.drafts import Failure
from atag.model.generate import ReportWriter
from atag.model.run import RunManifest
from atag.model.study_files import StudyFiles
from atag.snapshot import Snapshot

CHANGES = {
    "halved": lambda image: image.reduce(2),
    "enlarged": lambda image: image.resize((900, 1100)),
    "darkened": lambda image: image.point(lambda grey: 255 * (grey / 255) ** 1.8),
    "equalised": ImageOps.equalize,
    "sharpened": lambda image: image.filter(ImageFilter.UnsharpMask(2, 100, 0)),
    "in a white border": lambda image: ImageOps.expand(image, 30, 255),
    "as negatives": ImageOps.invert,
}


def changed(path: Path, change: str) -> Upload:
    CHANGES[change](Image.open(path).convert("L")).save(jpeg := io.BytesIO(), "JPEG", quality=75)
    return Upload(path.name, jpeg.getvalue())


def count(name: str, files: Sequence[ImageFile], writer: ReportWriter | None = None) -> None:
    by_rules = sum(bool(read_radiograph(file, 224).objection) for file in files)
    print(f"{name}: of {len(files)}, the rules refuse {by_rules}", flush=True)
    if writer:
        results = writer.write_all(StudyFiles.of([file]) for file in files)
        print(f"  and with the run, {sum(isinstance(r, Failure) for r in results)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("others", type=Path)
    given = parser.parse_args()
    writer = ReportWriter(given.run)
    snapshot = Snapshot.load(Path(RunManifest.read(given.run).snapshot))
    test = snapshot.studies.filter(split="test").select("dataset", "images")
    views = {
        Path(snapshot.image_roots[dataset], image["path"]): image["view"]
        for dataset, images in test.iter_rows()
        for image in images
    }
    right = sum(
        (read_radiograph(path, 224).frontal_score > 0) == (view == "frontal")
        for path, view in views.items()
    )
    print(f"Views told from the pixels: {right} of {len(views)}")
    count("Other images", sorted(given.others.iterdir()), writer)
    count("Chests", list(views), writer)
    for change in CHANGES:
        count(f"Chests {change}", [changed(path, change) for path in list(views)[::3]])


if __name__ == "__main__":
    main()
