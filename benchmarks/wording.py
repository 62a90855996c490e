"""How true a run's grades are, what its denials hide, and how its drafts read.

    python benchmarks/wording.py RUN iu            # the test split
    python benchmarks/wording.py RUN nih           # two thirds of the patients
    python benchmarks/wording.py RUN iu --show 50  # drafts beside their references

The datasets must be built in the workspace. What a draft asserts and denies is read from its text.
"""

import argparse
import re
from collections import Counter, defaultdict
from statistics import fmean

import polars as pl
import torch

from atag.certainty import CLAIMS, GRADES
from atag.etl.snapshots import export_snapshot
from atag.extract.extractor import Extractor
from atag.model.data.dataset import CachedStudies
from atag.model.planned.checking import PlanChecker
from atag.model.planned.relations import Relations
from atag.model.planned.report_plan import ReportPlan
from atag.model.run import Run
from atag.snapshot import Snapshot
from atag.types import SPLITS
from atag.workspace import Workspace

DENIALS = {
    "pneumothorax": {"pneumothorax"},
    "effusion": {"pleural effusion"},
    "consolidation": {"consolidation"},
    "pneumonia": {"pneumonia"},
    "edema": {"pulmonary edema"},
    "nodule or mass": {"nodule", "mass"},
    "cardiomegaly": {"cardiomegaly"},
}


def share(flags: list[bool]) -> str:
    """With Wilson's 95% interval."""
    if not (n := len(flags)):
        return "none"
    p, z = fmean(flags), 1.96
    middle, margin = p + z * z / (2 * n), z * (p * (1 - p) / n + z * z / (4 * n * n)) ** 0.5
    low, high = ((middle + sign * margin) / (1 + z * z / n) for sign in (-1, 1))
    return f"{sum(flags)} of {n}, {p:.0%} ({abs(low):.0%} to {high:.0%})"


def f1(said: list[set[str]], true: list[set[str]]) -> str:
    hits = sum(len(one & other) for one, other in zip(said, true, strict=True))
    return f"{2 * hits / max(sum(map(len, said + true)), 1):.3f}"


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("run")
parser.add_argument("dataset")
parser.add_argument("--development", action="store_true", help="the studies used for choices")
parser.add_argument("--frontal-only", action="store_true", help="hide the lateral views")
parser.add_argument("--show", type=int, default=0, metavar="N")
options = parser.parse_args()

model = Run.load(options.run).model
snapshot = Snapshot.load(export_snapshot(options.dataset))
labelled_names = snapshot.datasets[options.dataset].abnormalities
if options.dataset == "nih":  # for a run that did not learn from it, every split is unseen
    chosen = (pl.col("patient").str.extract(r"(\d+)$").cast(int) % 3 == 0) == options.development
    splits = SPLITS
else:
    chosen, splits = pl.lit(True), ("validation",) if options.development else ("test",)
wanted = torch.tensor(snapshot.studies.select(pl.col("labelled") & chosen).to_series().to_list())
studies = CachedStudies(snapshot, model.backbone, Workspace().folder("features"), splits)
rows = torch.cat([studies.rows(split, wanted) for split in splits])

drafts, plain = [], []
for batch in rows.split(64):
    features = studies.features(batch)
    features[:, 1] *= not options.frontal_only
    seen = model.classify(features)
    drafts += model.describe(seen).sentences
    plain += model.describe(seen, wording="plain").reports

extractor, relations = Extractor(model.lexicon), Relations(model.lexicon)
checker, table = PlanChecker(relations, extractor), snapshot.studies[rows.numpy()]
truths = [relations.implied_by(names) for names in table["present"]]
graded, hidden, asserted, denied, faults = defaultdict(list), defaultdict(list), [], [], Counter()
for draft, truth, labels in zip(drafts, truths, table["present"].to_list(), strict=True):
    texts = [sentence.text for sentence in draft]
    claims = [checker.claims(text, ReportPlan(), extractor.findings(text)) for text in texts]
    grades = {found.abnormality: grade for each in claims for found, grade in each.asserted}
    asserted.append(set(grades))
    denied.append({name for each in claims for name in each.denied})
    for name, grade in grades.items():
        if labelled_names is None or name in labelled_names:
            graded[grade].append(name in truth)
            graded[grade, "exact"].append(name in labels)
    for group, names in DENIALS.items():
        if names & truth:
            hidden[group].append(bool(names & denied[-1]))
    cleared = {site for each in claims for site in each.cleared}
    faults["with a repeated sentence"] += len(set(texts)) < len(texts)
    faults["with a contradiction"] += any(
        relations.site(name) in cleared or any(relations.are_akin(name, d) for d in denied[-1])
        for name in grades
    )

print(f"{len(rows):,} studies of {options.dataset}\n\nTrue findings, by grade")
for grade in GRADES:
    print(
        f"  {grade} (claims {CLAIMS[grade][0]:.0%} to {CLAIMS[grade][1]:.0%}):",
        share(graded[grade]),
    )
    print("    labelled by that very name:", share(graded[grade, "exact"]))
print("True cases that were denied")
for group in DENIALS:
    print(f"  {group}:", share(hidden[group]))
normal = table["normal"] if labelled_names is None else table["present"].list.len() == 0
for name in ("pleural effusion", "cardiomegaly"):
    flags = [name in names for names, is_normal in zip(denied, normal, strict=True) if is_normal]
    print(f"Normal studies in which {name} is denied:", share(flags))


def observations(studies_names):
    judged = labelled_names and {relations.observation(name) for name in labelled_names}
    found = [{relations.observation(name) for name in names} - {""} for names in studies_names]
    return [names & judged if judged else names for names in found]


flat = [{f.abnormality for f in extractor.findings(t) if f.status != "absent"} for t in plain]
true = observations(table["present"].to_list())
print(
    f"F1 over CheXpert's observations: {f1(observations(asserted), true)} with hedged findings, "
    f"{f1(observations(flat), true)} in the plain wording"
)
print("Drafts", ", ".join(f"{kind}: {count}" for kind, count in faults.items()))
for row in range(0, len(rows), len(rows) // options.show) if options.show else ():
    reference = (
        re.sub(r"\s+", " ", snapshot.reports[int(rows[row])]) or table["present"][row].to_list()
    )
    print(f"\nReference: {reference}\nDraft: {' '.join(sentence.text for sentence in drafts[row])}")
