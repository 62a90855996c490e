"""Micro F1 of generated reports over 13 groups, against the MeSH headings in IU's own XML.

    ATAG_TEST_DATA=... python benchmarks/iu_groups.py RUN [--split validation]
    ATAG_TEST_DATA=... python benchmarks/iu_groups.py generated.jsonl

It checks the `groups` scores of `atag evaluate`, whose labels have passed through the lexicon. A
file has `id` (such as CXR12) and `report`, as `atag generate --studies` writes them.
"""

import argparse
import os
from pathlib import Path

from atag.etl.readers.iu import read_iu
from atag.etl.readers.source import Source
from atag.etl.readers.study import Study
from atag.kg.ontology.lexicon import Lexicon
from atag.metrics.bootstrap import estimate
from atag.metrics.clinical.iu_groups import GROUPS, group_measures, groups_asserted
from atag.metrics.clinical.labeler import Labeler, Reports, presence
from atag.metrics.confusion import Confusion
from atag.metrics.inputs import GENERATED, read_columns
from atag.metrics.report.tables import number

HEADINGS = {
    "Cardiomegaly": "cardiomegaly; cardiac shadow",
    "Atelectasis": "pulmonary atelectasis",
    "Pleural Effusion": "pleural effusion",
    "Edema": "pulmonary edema; pulmonary congestion",
    "Consolidation": "consolidation",
    "Pneumonia": "pneumonia",
    "Pneumothorax": "pneumothorax",
    "Lung Opacity": "opacity; airspace disease; infiltrate; density; cicatrix; markings",
    "Lung Lesion": "nodule; mass",
    "Fracture": "fractures, bone",
    "Pleural Other": "thickening",
    "Support Devices": "catheters, indwelling; implanted medical device; tube, inserted; "
    "medical device; stents",
    "Enlarged Cardiomediastinum": "mediastinum",
}
GROUP_OF = {heading: group for group, listed in HEADINGS.items() for heading in listed.split("; ")}
SCORES = {
    "F1": "groups.micro.f1",
    "precision": "groups.micro.precision",
    "recall": "groups.micro.recall",
    "image-free baseline F1": "groups.blind.f1",
    "ratio to that baseline": "groups.blind.ratio",
    "references' own F1": "groups.reference.micro.f1",
}


def coded_groups(study):
    headings = (code.split("/")[0].strip().lower() for code in study.codes)
    return [GROUP_OF[heading] for heading in headings if heading in GROUP_OF]


def written_by(folder, split):
    from atag.model.predict import Selection, run_outputs  # brings in torch

    outputs = run_outputs(folder, selection=Selection(datasets=["iu"], split=split, nearest=False))
    return dict(zip(outputs.ids, outputs.generated, strict=True))


def generated_reports(path, split):
    if path.is_dir():
        return written_by(path, split)
    table = read_columns(path, "")
    return dict(zip(table.ids(), table.reports(GENERATED), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("reports", type=Path, help="a run folder, or a table of id and report")
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="of a run")
    parser.add_argument("--uncertain", choices=["negative", "positive"], default="negative")
    options = parser.parse_args()

    archive = Path(os.environ["ATAG_TEST_DATA"]) / "data" / "iu" / "NLMCXR_reports.tgz"
    generated = generated_reports(options.reports, options.split)
    studies = [
        study
        for study in read_iu(Source(path=str(archive), layout="iu"))
        if isinstance(study, Study) and study.codes and study.id in generated
    ]
    if not studies:
        raise SystemExit(f"No id in {options.reports} is that of a coded IU study, such as CXR12.")

    labeler = Labeler(Lexicon.builtin, options.uncertain)
    truth = presence(list(map(coded_groups, studies)), GROUPS)
    said = groups_asserted(labeler, Reports.of(generated[study.id] for study in studies))
    references = groups_asserted(labeler, Reports.of(" ".join(study.sections) for study in studies))
    confusion = Confusion(GROUPS, truth, said)
    measures = [confusion.measure("groups"), *group_measures(truth, said, references)]
    (scores,) = estimate([measures], resamples=1000, seed=0)

    print(f"{len(studies)} coded studies of {len(generated)}")
    for title, key in SCORES.items():
        interval = " to ".join(map(number, scores[key].interval or ()))
        print(f"{title:28}{number(scores[key].value)}  {interval}")
    print(f"\n{'':28}support  missed   false      F1")
    for group, row in confusion.table().items():
        cells = (number(row[column]) for column in ("support", "missed", "false", "f1"))
        print(f"{group:27}" + "".join(cell.rjust(8) for cell in cells))


if __name__ == "__main__":
    main()
