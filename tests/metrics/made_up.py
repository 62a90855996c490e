"""A run's outputs, made by hand, in which each kind of error occurs a known number of times."""

import numpy as np

from atag.kg.graph import Abnormality, Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.metrics.outputs import Classification, RunOutputs

NAMES = ["pleural effusion", "cardiomegaly", "catheter"]
SENTENCES = ["Small left pleural effusion.", "The heart is enlarged.", "A PICC line is in place."]


def report(findings):
    said = [sentence for sentence, present in zip(SENTENCES, findings, strict=True) if present]
    return " ".join([*said, "No pneumothorax. The bones are intact."])


def run_outputs(size=60):
    """The classifier misses study 0's effusion, and the text drops study 1's and adds to 2."""
    truth = np.random.default_rng(0).random((size, 3)) < 0.4
    truth[:3] = [[True, False, False], [True, False, False], [False, False, False]]
    seen = truth.copy()
    seen[0, 0] = False
    said = seen.copy()
    said[1, 0], said[2, 1] = False, True
    probabilities = np.where(seen, 0.9, 0.1).astype(np.float32)
    generated = list(map(report, said))
    references = list(map(report, truth))

    def classification(names):
        kept = slice(len(names))
        guessed, thresholds = probabilities[:, kept], np.full(len(names), 0.5, np.float32)
        return Classification(names, truth[:, kept], guessed, np.roll(guessed, 1, 0), thresholds)

    lexicon = Lexicon.builtin()
    concepts = lexicon.ids_by_name()
    return RunOutputs(
        ids=[f"CXR{number}" for number in range(size)],
        references=references,
        generated=generated,
        shuffled=[generated[-1], *generated[:-1]],
        nearest=references[::-1],
        labelled=np.ones(size, bool),
        abnormalities=classification(NAMES),
        attributes=classification(["pleural effusion/left"]),
        training_references=[report([0, 0, 0]), report([0, 1, 0]), "Large right pneumothorax."],
        validation_references=[report([0, 0, 0])] * 3 + [report([0, 1, 0])],
        settings={"weights": "abc123"},
        graph=Graph("made-up", tuple(Abnormality(name, concepts[name], 1) for name in NAMES)),
        lexicon=lexicon,
    )
