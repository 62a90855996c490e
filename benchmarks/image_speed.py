"""What decoding full-size images costs, beside the backbone and beside the usual library calls.

python benchmarks/image_speed.py RUN CHEST_IMAGE

The image is enlarged to a detector's size, given a detector's noise, and saved in each form.
pydicom needs the pylibjpeg plug-ins for its column.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_voi_lut

from atag.images.read import read_radiograph
from atag.model.drafts import Draft
from atag.model.generate import ReportWriter
from atag.model.study_files import StudyFiles

DETECTOR = (2544, 3056)
STUDIES = 24
CLOCKS = (time.perf_counter, time.process_time, time.thread_time)
CODECS = {
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k", bitspersample=12),
}


def save_forms(source: Path, folder: Path) -> list[Path]:
    enlarged = np.asarray(Image.fromarray(read_radiograph(source, 1024).pixels).resize(DETECTOR))
    noise = np.random.default_rng(0).normal(0, 12, enlarged.shape)
    pixels = (4095 * enlarged + noise).clip(0, 4095).astype(np.uint16)
    Image.fromarray((pixels >> 4).astype(np.uint8)).save(folder / "JPEG.jpg", quality=95)
    Image.fromarray(pixels).save(folder / "16-bit PNG.png", compress_level=1)
    for syntax in (uid.ExplicitVRLittleEndian, *CODECS):
        dicom = pydicom.Dataset()
        dicom.SOPClassUID = uid.ComputedRadiographyImageStorage
        dicom.WindowCenter, dicom.WindowWidth = 2048, 4096
        dicom.set_pixel_data(pixels, "MONOCHROME2", 12)
        if syntax in CODECS:
            dicom.file_meta.TransferSyntaxUID = syntax
            dicom.PixelData = encapsulate([bytes(CODECS[syntax](pixels))])
        dicom.save_as(folder / f"DICOM, {syntax.keyword}.dcm", enforce_file_format=True)
    return sorted(folder.iterdir())


def plain_read(path: Path, size: int) -> None:
    if path.suffix == ".dcm":
        dicom = pydicom.dcmread(path)
        image = Image.fromarray(apply_voi_lut(dicom.pixel_array, dicom).astype(np.float32))
    else:
        image = Image.open(path)
    image.resize((size, size))


def cpu_milliseconds(work: Callable[[], object], rounds: int = 3) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("image", type=Path)
    given = parser.parse_args()
    writer = ReportWriter(given.run)
    size = writer.model.config.backbone.image_size
    images = [read_radiograph(given.image, size)] * 4
    extract = writer.model.backbone.extract_features
    backbone = cpu_milliseconds(partial(extract, images)) / len(images)
    print(f"The backbone: {backbone:.0f} ms of CPU an image")

    with tempfile.TemporaryDirectory() as folder:
        paths = save_forms(given.image, Path(folder))
        for path in paths:
            ours = cpu_milliseconds(partial(read_radiograph, path, size))
            try:
                plain = f"{cpu_milliseconds(partial(plain_read, path, size), 2):.0f} ms"
            except RuntimeError:
                plain = "no plug-in"
            print(f"{path.stem}: {ours:.0f} ms, {ours / backbone:.2f} backbones; plainly {plain}")

        Image.open(paths[-1]).resize((256, 256)).save(small := Path(folder, "small JPEG.jpg"))
        for path in (small, paths[-1], paths[1]):
            starts = [clock() for clock in CLOCKS]
            results = list(writer.write_all([StudyFiles.of([path])] * STUDIES))
            passed, cpu, own = (
                1000 * (clock() - start) / STUDIES
                for clock, start in zip(CLOCKS, starts, strict=True)
            )
            assert all(isinstance(result, Draft) for result in results)
            print(
                f"A whole report from {path.stem}: {passed:.0f} ms by the clock, "
                f"{cpu:.0f} ms of CPU, {own:.0f} of them in the model's thread"
            )


if __name__ == "__main__":
    main()
