"""What each store holds, as plain values that no change of format should alter."""

import json

from atag.etl.catalogue.datasets import built_datasets
from atag.etl.cohort import find_cohort
from atag.etl.curation import curation_log
from atag.etl.findings import export_findings
from atag.etl.graphs import load_graph
from atag.model.generate import ReportWriter
from atag.snapshot import Snapshot


def graph_contents(graph):
    parts = {**graph.nodes, **graph.links}
    return {str(name): part.count for name, part in parts.items()}


def catalogue_contents(workspace):
    cohort = find_cohort("toy", ["pleural effusion"], sentences=True, workspace=workspace)
    log = curation_log(workspace=workspace)
    return {
        "datasets": {each.name: each.min_count for each in built_datasets(workspace)},
        "decisions": [[d.id, str(d), d.who, d.made_at, d.why] for d in log],
        "graph": graph_contents(load_graph("toy", workspace)),
        "cohort": [list(row) for row in cohort.studies.iter_rows()],
    }


def findings_contents(workspace):
    """What only format 2 and later hold."""
    frames = {name: export_findings(name, workspace=workspace) for name in ("ward", "boxed")}
    return {name: json.loads(frame.write_json()) for name, frame in frames.items()}


def snapshot_contents(folder):
    snapshot = Snapshot.load(folder)
    labels = snapshot.labels().items()
    return {
        "graph": graph_contents(snapshot.graph),
        "studies": snapshot.studies.select("id", "split", "findings", "images").to_dicts(),
        "labels": {str(node): column.nonzero()[0].tolist() for node, column in labels},
    }


def run_contents(folder, image):
    written = ReportWriter(folder).write(image)
    probabilities = {each.abnormality: each.probability for each in written.findings}
    return {"report": written.report, "probabilities": probabilities}
