"""CPU time of `atag-kg extract`, whole command, beside medspaCy on the same reports.

    python benchmarks/extraction_speed.py mimic-cxr-reports.zip --peer PYTHON

PYTHON is an interpreter that has medspaCy. Both sides read the archive and write JSON Lines.
medspaCy gets spaCy's plain sentence splitter, its context rules, and the names of the built-in
abnormalities as its only terms; it finds no sections or attributes.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
import zipfile
from pathlib import Path

FORGETFUL = """
import atag.extract.scanner
atag.extract.scanner._MOST_REMEMBERED = 0
from atag.cli.programs import atag_kg
atag_kg()
"""


def run_medspacy(archive, terms):
    import spacy
    from medspacy.target_matcher import TargetRule

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("medspacy_target_matcher").add([TargetRule(term, "FINDING") for term in terms])
    nlp.add_pipe("medspacy_context")
    with zipfile.ZipFile(archive) as reports:
        texts = ((reports.read(name).decode(), name) for name in reports.namelist())
        for document, name in nlp.pipe(texts, as_tuples=True):
            found = [(e.text, e._.is_negated, e._.is_uncertain) for e in document.ents]
            print(json.dumps({"id": name, "findings": found}))


def measure(*command):
    """CPU seconds of a command with all its children, and seconds on the clock."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return cpu, time.perf_counter() - started


def growth():
    """CPU time for a report with no full stop, as it grows to the limit."""
    from atag.extract.extractor import Extractor

    extractor, words = Extractor(), "no pneumothorax small left effusion heart is enlarged and "
    for size in (10_000, 100_000, 1_000_000):
        started = time.process_time()
        extractor.findings(words * (size // len(words)))
        print(f"one report of {size:>9,} characters: {time.process_time() - started:.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("--peer", required=True)
    arguments = parser.parse_args()

    from atag.kg.ontology.lexicon import Lexicon

    lexicon = Lexicon.builtin()
    terms = list(lexicon.ids_by_name(lexicon.abnormalities))
    extract = ["extract", arguments.archive]
    program = Path(sys.executable).with_name("atag-kg")
    commands = {
        "medspaCy": [arguments.peer, __file__, "--medspacy", arguments.archive, *terms],
        "atag-kg, every core": [program, *extract],
        "atag-kg, one process": [program, *extract, "--workers=1"],
        "the same, remembering no statement": [
            sys.executable,
            "-c",
            FORGETFUL,
            *extract,
            "--workers=1",
        ],
    }
    with zipfile.ZipFile(arguments.archive) as reports:
        count = len(reports.namelist())
    print(f"{count:,} reports".ljust(36), "CPU s  clock s  reports per CPU s  ratio")
    peer = 0
    for name, command in commands.items():
        cpu, clock = measure(*command)
        peer = peer or cpu
        print(f"{name:36}{cpu:6.1f} {clock:8.1f} {count / cpu:18,.0f} {peer / cpu:6.1f}")
    growth()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--medspacy"]:
        run_medspacy(sys.argv[2], sys.argv[3:])
    else:
        main()
