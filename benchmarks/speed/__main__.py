"""Time every command and its Python call, and print the table of docs/speed.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from atag.errors import AtagError
from benchmarks.speed import graphs, models, servers, text
from benchmarks.speed.bench import Bench
from benchmarks.speed.inputs import Inputs, MissingError
from benchmarks.speed.table import HEAD

PARTS = {
    part.__name__: part
    for part in (
        text.start,
        text.extraction,
        graphs.build,
        graphs.graph,
        servers.servers,
        text.scoring,
        models.models,
    )
}
SIZES = ["small", "large"]


def main() -> None:
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--medspacy", type=Path, help="an interpreter that has medspaCy")
    parser.add_argument("--inputs", type=Path, default=Path("build/bench"), help="kept for reuse")
    given = parser.parse_args()
    for name in ("ATAG_HOME", "ATAG_CATALOGUE_URL", "NEO4J_URI", "NEO4J_DATABASE"):
        os.environ.pop(name, None)  # the user's own workspace and servers stay untouched
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    failed = False
    inputs = Inputs(given.inputs.absolute(), given.medspacy and given.medspacy.absolute())
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(inputs, Path(scratch), given.sizes)
        for name in given.parts:
            try:
                PARTS[name](bench)
            except MissingError as missing:
                bench.note(f"Part {name} needs {missing}.")
            except AtagError as error:
                bench.note(f"Part {name} cannot run here. {error}")
            except ChildProcessError as error:
                failed = True
                bench.note(f"Part {name} FAILED: {error}")
    print(HEAD, *bench.rows, "", *bench.notes, sep="\n")
    sys.exit(failed)


if __name__ == "__main__":
    main()
