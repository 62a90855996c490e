"""CPU time and peak memory of `atag-kg build`, whole command, on a corpus and a tenth of it.

    python benchmarks/build_scale.py TENTH WHOLE [--peer PYTHON] [--keep FOLDER]

TENTH and WHOLE are folders in MIMIC-CXR's layout. PYTHON is an interpreter that has medspaCy,
which only extracts from TENTH (see extraction_speed.py). ATAG_CATALOGUE_URL and NEO4J_URI apply;
the servers' own time is not counted, and a PostgreSQL database must be empty.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.datasets import list_datasets
from atag.etl.catalogue.schema import FORMAT_TABLE, decisions, metadata
from atag.kg.ontology.lexicon import Lexicon
from atag.workspace import Workspace


def measure(label, command, home=""):
    """Print and return the CPU seconds of a command. Memory is that of all its processes."""
    started, peak = time.perf_counter(), 0
    environment = {**os.environ, "ATAG_HOME": str(home)}
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    _, status, usage = ended
    if status:
        sys.exit(f"{label} failed.")
    cpu, clock = usage.ru_utime + usage.ru_stime, time.perf_counter() - started
    peak = max(peak, usage.ru_maxrss * 1024)
    print(f"{label:32}{cpu:8.1f}{clock:9.1f}{peak / 2**20:10.0f}", flush=True)
    return cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenth", type=Path)
    parser.add_argument("whole", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--keep", type=Path, help="leave the workspaces in this new folder")
    arguments = parser.parse_args()
    program = Path(sys.executable).with_name("atag-kg")
    build = [program, "build", "--dataset=mimic"]

    print(" " * 32, "  CPU s  clock s  peak MiB")
    with tempfile.TemporaryDirectory() as scratch:
        homes = arguments.keep or Path(scratch)
        with open_catalogue(Workspace(Path(scratch))) as catalogue:
            if list_datasets(catalogue) or catalogue.execute(decisions.select()).first():
                sys.exit("ATAG_CATALOGUE_URL must name an empty database: this script clears it.")
        small = measure("tenth", [*build, "--source", arguments.tenth], homes / "tenth")
        with open_catalogue(Workspace(homes / "tenth"), write=True) as catalogue:
            metadata.drop_all(catalogue)  # on a server, both workspaces have this catalogue
            catalogue.exec_driver_sql(f"DROP TABLE {FORMAT_TABLE}")
        large = measure("whole", [*build, "--source", arguments.whole], homes / "whole")
        measure("  the same source again", [*build, "--source", arguments.whole], homes / "whole")
        measure("  another --min-count", [*build, "--min-count=100"], homes / "whole")
    print(f"The whole costs {large / small:.1f} times the tenth.")

    if arguments.peer:
        lexicon = Lexicon.builtin()
        script = Path(__file__).with_name("extraction_speed.py")
        archive = arguments.tenth / "mimic-cxr-reports.zip"
        terms = lexicon.ids_by_name(lexicon.abnormalities)
        peer = measure("medspaCy, tenth", [arguments.peer, script, "--medspacy", archive, *terms])
        print(f"medspaCy's extraction costs {peer / small:.1f} times the build of the tenth.")


if __name__ == "__main__":
    main()
