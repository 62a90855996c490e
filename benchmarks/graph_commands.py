"""CPU time and peak memory of the graph commands, whole, beside the floor.

    python benchmarks/graph_commands.py WORKSPACE DATASET

It works on a copy of the workspace's SQLite catalogue. The floor is a bare Python that only
fetches, with `sqlite3`, the findings that a graph is counted from.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from build_scale import measure

FLOOR = """
import sqlite3, sys
sqlite3.connect(sys.argv[1]).execute('''
    SELECT study, abnormality, name, status FROM findings LEFT JOIN attributes USING (study, number)
    WHERE status != 'absent' ''').fetchall()
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("dataset")
    arguments = parser.parse_args()
    graph, dataset = f"--graph={arguments.dataset}", f"--dataset={arguments.dataset}"
    commands = {
        "export json": ["export", graph],
        "export turtle": ["export", graph, "--format=turtle"],
        "export snapshot": ["export", graph, "--format=snapshot"],
        "stats": ["stats", graph],
        "explain": ["explain", graph, "--abnormality=pleural effusion"],
        "cohort": ["cohort", dataset, "--with=large left effusion", "--without=pneumothorax"],
        "curate reject": ["curate", "reject", graph, "--abnormality=opacity", "--why=benchmark"],
    }
    program = Path(sys.executable).with_name("atag-kg")
    print(" " * 32, "  CPU s  clock s  peak MiB")
    with tempfile.TemporaryDirectory() as home:
        catalogue = shutil.copy(arguments.workspace / "catalogue.sqlite", home)
        floor = measure("floor", [sys.executable, "-c", FLOOR, catalogue])
        costs = {name: measure(name, [program, *words], home) for name, words in commands.items()}
    for name, cost in costs.items():
        print(f"{name}: {cost / floor:.1f} times the floor")


if __name__ == "__main__":
    main()
