"""Wall time of `atag generate` with torch's threads and with one, idle and on a busy machine.

    python benchmarks/model_threads.py RUN STUDIES.csv

Start it on an idle machine. It then keeps each core busy with a process of its own.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROUNDS = 3


def seconds(run: str, studies: str, threads: dict[str, str]) -> float:
    usual = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    command = [Path(sys.executable).with_name("atag"), "generate", run, "--studies", studies]
    started = time.perf_counter()
    subprocess.run(command, env=usual | threads, capture_output=True, check=True)
    return time.perf_counter() - started


def compare(title: str, run: str, studies: str) -> None:
    settings = ({}, {"OMP_NUM_THREADS": "1"})
    rounds = [[seconds(run, studies, threads) for threads in settings] for _ in range(ROUNDS)]
    default, one = map(median, zip(*rounds, strict=True))
    print(f"{title}: {default:.1f} s by default, {one:.1f} s on one thread, {default / one:.2f}")


def main() -> None:
    compare("Idle", *sys.argv[1:])
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        compare("Busy", *sys.argv[1:])
    finally:
        for other in others:
            other.kill()


if __name__ == "__main__":
    main()
