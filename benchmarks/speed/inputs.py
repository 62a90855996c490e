"""What the commands work on. Each input is made once, and kept for later runs."""

import csv
import os
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from atag.console import logger
from atag.io.atomic import atomic_path
from atag.metrics.nlg.tokenizers import words

HUNDREDTH, TENTH, MIMIC = 2_278, 22_784, 227_835
_SEED = 1  # the extractor and the build were developed on stand-ins of seed 0
_SENTENCES = 6


class MissingError(Exception):
    """Something that a part needs is not on this machine."""


@dataclass(frozen=True, slots=True)
class Inputs:
    folder: Path
    medspacy: Path | None
    """An interpreter that has it."""

    def real(self, name: str) -> Path:
        root = os.environ.get("ATAG_TEST_DATA")
        if not root or not Path(root, name).exists():
            raise MissingError(f"{name} under ATAG_TEST_DATA")
        return Path(root, name).resolve()

    @property
    def radlex(self) -> Path:
        return self.real("data/radlex/radlex-composite.owl.gz")

    def stand_in(self, reports: int) -> Path:
        """IU's sentences, recombined and reworded, in MIMIC-CXR's layout."""
        target = self.folder / f"stand-in-{reports}"
        if not target.exists():
            maker = [sys.executable, self.real("tools/make_mimic_layout.py")]
            logger.info(f"Writing {target}")
            with atomic_path(target) as draft:
                options = [f"--studies={reports}", f"--seed={_SEED}"]
                subprocess.run([*maker, draft, *options], check=True)
        return target

    def archive(self, reports: int) -> Path:
        return self.stand_in(reports) / "mimic-cxr-reports.zip"

    def pairs(self, size: int, system: int = 0) -> Path:
        """IU's sentences drawn at random, so that nearly all reports differ."""
        target = self.folder / f"pairs-{size}-{system}.csv"
        if target.exists():
            return target
        with self.real("data/iu-other-layouts/indiana_reports.csv").open() as stream:
            text = " ".join(f"{r['findings']} {r['impression']}" for r in csv.DictReader(stream))
        sentences = [f"{s.strip()} ." for s in " ".join(words(text)).split(" .") if s.strip()]
        sides = random.Random("references"), random.Random(system)
        with atomic_path(target) as draft, draft.open("w", newline="") as stream:
            writer = csv.writer(stream)
            writer.writerow(["id", "reference", "generated"])
            for number in range(size):
                texts = (" ".join(side.choices(sentences, k=_SENTENCES)) for side in sides)
                writer.writerow([number, *texts])
        return target
