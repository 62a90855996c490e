"""Read mutations of every form of image under caps on memory and time, printing each refusal.

python -m tests.images.fuzz_images FOLDER MUTATIONS_OF_EACH [SEED]

After a crash, FOLDER/mutant is the file that caused it.
"""

import logging
import resource
import signal
import sys
from pathlib import Path
from random import Random

from atag.errors import AtagError
from atag.images.formats import read_filing
from atag.images.read import read_radiograph
from tests.images.image_forms import FORMS, draw

MEMORY = 2 << 30
CPU_SECONDS = 5


def mutate(content, rng):
    mutant = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(min(len(mutant), rng.choice([200, 900, 900, len(mutant)])))
        patch = rng.choice([rng.randbytes(1), rng.randbytes(4), b"\xff" * 2, b"\0" * 2, b""])
        mutant[at : at + (len(patch) or 2)] = patch
    return mutant


def main(folder, mutations, seed=0):
    logging.basicConfig()
    path, rng = Path(folder, "mutant"), Random(int(seed))
    originals = []
    for save in FORMS.values():
        save(path, draw(size=(64, 64)))
        originals.append(path.read_bytes())
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for content in originals * int(mutations):
        path.write_bytes(mutate(content, rng))
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
        read_filing(path)
        try:
            assert 0 <= read_radiograph(path, 32).pixels.mean() <= 1
        except AtagError as error:
            assert "free memory" not in str(error)
            print(error)


if __name__ == "__main__":
    main(*sys.argv[1:])
