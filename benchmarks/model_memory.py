"""Training's own memory for more and more synthetic studies, beside the size of their features.

    python benchmarks/model_memory.py [STUDIES ...]

It is the peak of anonymous memory, on Linux. The cache's mapped files are the system's to evict.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.etl.snapshots import export_snapshot
from atag.workspace import Workspace

SETTINGS = [
    "backbone={name='filters', image_size=32, grid=16}",
    "encoder={width=16, readout=0}",
    "decoder.width=16",
    "encoder_schedule.epochs=1",
    "decoder_schedule.epochs=1",
]

for studies in map(int, sys.argv[1:] or (500, 4000)):
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch, "atag-workspace"))
        build("toy", write_dataset(Path(scratch, "toy"), studies, seed=0), workspace=workspace)
        snapshot = export_snapshot("toy", workspace=workspace)
        command = [sys.executable, "-m", "atag", "train", "--snapshot", snapshot]
        process = psutil.Popen(
            [*command, *(f"--set={setting}" for setting in SETTINGS)],
            cwd=scratch,
            env={**os.environ, "ATAG_HOME": str(workspace.home)},
            stderr=subprocess.DEVNULL,
        )
        peak = 0
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
        if process.returncode:
            sys.exit("Training failed.")
        cached = sum(path.stat().st_size for path in workspace.find("features/*/*"))
        print(f"{studies:,} studies: {peak / 2**20:,.0f} MiB, features {cached / 2**20:,.0f} MiB")
