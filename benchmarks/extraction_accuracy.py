"""Accuracy of extraction against answer keys that others wrote, and how No Finding is earned.

    ATAG_TEST_DATA=... python benchmarks/extraction_accuracy.py

A fixed fifth of the NegBio and NegEx keys is set aside. `--errors` lists the disagreements on the
rest, and never those on that fifth.
"""

import argparse
import csv
import hashlib
import json
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from atag.extract.annotations import annotated_findings
from atag.extract.chexpert import LABELS
from atag.extract.extractor import Extractor
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.radlex import read_radlex
from atag.kg.ontology.vocabulary import lineage

NEGBIO = {
    "Atelectasis": {"atelectasis"},
    "Cardiomegaly": {"cardiomegaly"},
    "Effusion": {"pleural effusion"},
    "Infiltration": {"infiltrate"},
    "Mass": {"mass"},
    "Nodule": {"nodule"},
    "Pneumonia": {"pneumonia"},
    "Pneumothorax": {"pneumothorax", "hydropneumothorax", "hemopneumothorax"},
    "Consolidation": {"consolidation"},
    "Edema": {"pulmonary edema"},
    "Emphysema": {"emphysema"},
    "Fibrosis": {"fibrosis"},
    "Pleural_Thickening": {"pleural thickening"},
}
PATHOLOGY = "RID4736"  # RadLex's pathophysiologic finding
POLICIES = {"uncertain as negative": {"present"}, "uncertain as positive": {"present", "uncertain"}}


def set_aside(key):
    return hashlib.sha256(f"0:{key}".encode()).digest()[0] % 5 == 0


def part(key):
    return "set aside" if set_aside(key) else "development"


def read(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


class Tally:
    """Counts of agreement between two sets, by row of the printed table."""

    def __init__(self):
        self.rows = defaultdict(Counter)

    def add(self, row, truth, found):
        self.rows[row].update(both=len(truth & found), extra=len(found - truth))
        self.rows[row].update(missed=len(truth - found))

    def show(self, title):
        print(f"\n{title:66} positives  precision  recall     F1")
        for row, counts in sorted(self.rows.items()):
            both, extra, missed = counts["both"], counts["extra"], counts["missed"]
            precision, recall = both / max(both + extra, 1), both / max(both + missed, 1)
            f1 = 2 * both / max(2 * both + extra + missed, 1)
            print(f"  {row:64} {both + missed:9} {precision:10.3f} {recall:7.3f} {f1:6.3f}")


def whole_text(report):
    return f"FINDINGS: {report['findings']}\n\nIMPRESSION: {report['impression']}"


def negbio(data, reports, extractor, errors):
    tally = Tally()
    for row in read(data / "keys/negbio_openi_labels.csv"):
        number = row["filename"].removeprefix("CXR")
        if number not in reports:
            continue
        findings = extractor.findings(whole_text(reports[number]))
        truth = {label for label in NEGBIO if row[label] == "1"}
        for policy, statuses in POLICIES.items():
            names = {finding.abnormality for finding in findings if finding.status in statuses}
            found = {label for label, members in NEGBIO.items() if names & members}
            tally.add(f"{part(number)}, {policy}", truth, found)
            if errors and found != truth and not set_aside(number):
                print(policy, number, "extra", *found - truth, "missed", *truth - found, sep="\t")
    tally.show("NegBio's Open-i key, 13 labels, micro")


def negex(data, errors):
    """Every concept of the kit goes into one lexicon. One that is not found counts as affirmed."""
    rows = read(data / "keys/negex.csv")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "concepts.csv"
        with path.open("w", newline="") as stream:
            concepts = sorted({row["concept"].lower() for row in rows})
            terms = [(concept, concept, "abnormality") for concept in concepts]
            csv.writer(stream).writerows([("term", "concept", "kind"), *terms])
        extractor = Extractor(Lexicon.builtin().with_file(path))
    tally = Tally()
    for row in rows:
        sentence, concept = row["sentence"], extractor.scanner.read(row["concept"])[0].concept
        statuses = [f.status for f in extractor.findings(sentence) if f.concept == concept]
        found, truth = "absent" in statuses, row["label"] == "Negated"
        tally.add(part(sentence), {True} & {truth}, {True} & {found})
        if errors and found != truth and not set_aside(sentence):
            print(row["label"], statuses, row["concept"], sentence, sep="\t")
    tally.show("NegEx kit, class Negated")


def mesh(reports, extractor):
    """A finding in the text counts as the nearest concept above it that the codes ever use."""
    lexicon = extractor.lexicon
    coded = {
        number: annotated_findings(report["MeSH"].split(";"), lexicon)
        for number, report in reports.items()
        if report["MeSH"] != "No Indexing"
    }
    used = {finding.concept for findings in coded.values() for finding in findings}
    qualifiers = {a.name for findings in coded.values() for f in findings for a in f.attributes}
    tally, disputed = Tally(), Counter()
    for number, annotations in coded.items():
        findings = extractor.findings(whole_text(reports[number]))
        truth = {finding.concept for finding in annotations}
        for policy, statuses in POLICIES.items():
            said = [
                (next((c for c in lineage(f.concept, lexicon.concepts) if c in used), None), f)
                for f in findings
                if f.status in statuses
            ]
            found = {concept for concept, _ in said if concept}
            tally.add(f"abnormalities, {policy}", truth, found)
        disputed.update(f"{lexicon.concepts[c].name} only in the text" for c in found - truth)
        disputed.update(f"{lexicon.concepts[c].name} only in the codes" for c in truth - found)
        theirs = {(f.concept, a) for f in annotations for a in f.attributes if f.concept in found}
        ours = {
            (c, a) for c, f in said for a in f.attributes if c in truth and a.name in qualifiers
        }
        tally.add("attributes of the abnormalities in both", theirs, ours)
        for kind in ("side", "place", "size", "change", "pattern"):
            typed = [{pair for pair in pairs if pair[1].type == kind} for pairs in (theirs, ours)]
            tally.add(f"attributes: {kind}", *typed)
    tally.show("IU's MeSH codes, micro")
    print("  commonest:", "; ".join(f"{what} {count}" for what, count in disputed.most_common(14)))


def chexbert(data, reports, extractor):
    tally = Tally()
    for row in read(data / "keys/chexbert_iu_findings.csv"):
        number = row["Id"].removeprefix("CXR").partition("_")[0]
        labels = extractor.labels(reports[number]["findings"])
        for policy, values in (("negative", (1,)), ("positive", (1, -1))):
            truth = {label for label in LABELS if row[label] and float(row[label]) in values}
            found = {label for label in LABELS if labels[label] in values}
            tally.add(f"micro, 14 labels, uncertain as {policy}", truth, found)
            tally.add(
                f"micro, 13 labels, uncertain as {policy}",
                *(s - {LABELS[0]} for s in (truth, found)),
            )
        for label in LABELS:
            tally.add(f"{label}, uncertain as positive", truth & {label}, found & {label})
    tally.show("CheXbert's labels of the Findings section")


def unknown_abnormalities(data, extractor):
    """RadLex's clinical findings that the extractor cannot name, each put into a normal report."""
    concepts = read_radlex(data / "radlex/radlex-composite.owl.gz").concepts
    frames = (
        "The lungs are clear. There is {}. Heart size is normal.",
        "No pneumothorax or effusion, but {} is noted.",
        "Normal heart and lungs. Findings are concerning for {}.",
    )
    for number, (rid, concept) in enumerate(sorted(concepts.items())):
        above = set(lineage(rid, concepts))
        finding = PATHOLOGY in above and not concept.obsolete
        if finding and not extractor.findings(concept.name):
            yield frames[number % len(frames)].format(concept.name)


def no_finding(data, reports, extractor):
    lines = (data / "cases/captions.jsonl").read_text(encoding="utf-8").splitlines()
    normal = {number: report for number, report in reports.items() if report["MeSH"] == "normal"}
    groups = {
        "IU, coded normal": [whole_text(report) for report in normal.values()],
        "IU, coded normal, set aside": [whole_text(r) for n, r in normal.items() if set_aside(n)],
        "IU, all": [whole_text(report) for report in reports.values()],
        "abnormal captions": [case["text"] for case in map(json.loads, lines) if case["abnormal"]],
        "an unknown abnormality": list(unknown_abnormalities(data, extractor)),
    }
    print(f"\n{'No Finding':42} reports  No Finding  with unread text  no labels")
    for name, texts in groups.items():
        read = [extractor.read(text) for text in texts]
        normals, unread, skipped = (
            sum(map(bool, column)) / len(read)
            for column in zip(
                *((r.labels["No Finding"], r.unread, r.skipped) for r in read), strict=True
            )
        )
        print(f"  {name:40} {len(read):7} {normals:11.1%} {unread:17.1%} {skipped:10.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--errors", action="store_true")
    errors = parser.parse_args().errors
    data = Path(os.environ["ATAG_TEST_DATA"])
    data = data / "data" if (data / "data").is_dir() else data
    reports = {row["uid"]: row for row in read(data / "iu-other-layouts/indiana_reports.csv")}
    extractor = Extractor()
    negbio(data, reports, extractor, errors)
    negex(data, errors)
    mesh(reports, extractor)
    chexbert(data, reports, extractor)
    no_finding(data, reports, extractor)


if __name__ == "__main__":
    main()
