"""A run's Findings against the references' Findings, as figures on R2Gen's split are published.

python benchmarks/iu_findings.py RUN
"""

import sys
from pathlib import Path

import torch

from atag.metrics.pairs import Pairs
from atag.metrics.scoring import score
from atag.metrics.settings import Settings
from atag.model.data.dataset import CachedStudies
from atag.model.run import Run
from atag.snapshot import Snapshot
from atag.workspace import Workspace

run = Run.load(Path(sys.argv[1]))
snapshot = Snapshot.load(Path(run.manifest.snapshot))
studies = CachedStudies(snapshot, run.model.backbone, Workspace().folder("features"), ["test"])
references = snapshot.studies["findings"]
rows = studies.rows("test", torch.tensor((references != "").to_list()))
generated = [
    " ".join(sentence.text for sentence in report if sentence.section == "findings")
    for batch in rows.split(64)
    for report in run.model.predict(studies.features(batch)).sentences
]
pairs = Pairs.of(references.gather(rows.numpy()).to_list(), generated)
print(score(pairs, Settings(metrics=["bleu", "rouge_l", "cider", "meteor", "ce"])).render())
