"""The papers' presets with guidance and with plain beam search: the tables of docs/results.md.

    python benchmarks/paper_decoders.py FOLDER [--presets NAME...] [--seeds N...] [--split NAME]

It needs the dataset `iu` in the workspace. Runs and scores are kept in FOLDER, so it resumes.
"""

import argparse
import json
import time
from pathlib import Path

import polars as pl
import torch

import atag
from atag.etl.snapshots import export_snapshot
from atag.model.config import SearchConfig
from atag.model.data.dataset import CachedStudies
from atag.model.presets import PRESETS
from atag.model.run import Run
from atag.snapshot import Snapshot

KEYS = ("ce.13.micro.f1", "radrqi.f1", "bleu_4")


@torch.inference_mode()
def scores(run: Path, snapshot: Snapshot, split: str) -> dict[str, object]:
    model = Run.load(run).model
    writer = model.writer
    studies = CachedStudies(snapshot, model.backbone, atag.Workspace().folder("features"), [split])
    rows = studies.rows(split, torch.tensor(snapshot.reports.str.len_chars().to_list()) > 0)
    seen = (model.classify(studies.features(batch)) for batch in rows.split(128))
    given = [(batch.embedding, writer.plan(batch)) for batch in seen]
    searches = {"guided": writer.search, "plain": SearchConfig(beams=3, length_penalty=1)}
    results: dict[str, object] = {"gamma": float(writer.guidance)}
    for name, search in searches.items():
        reports = (report for batch in given for report in writer.decode(*batch, search))
        card = atag.score(
            references=snapshot.reports.gather(rows.numpy()),
            generated=[" ".join(text for _, text in report) for report in reports],
            metrics=["bleu", "ce", "radrqi"],
        )
        results[name] = card.to_frame().filter(pl.col("score").is_in(KEYS)).to_dicts()
    return results


def table_cells(results: dict) -> list[str]:
    """Gamma, the guided scores, RadRQI with shuffled images, and the plain scores."""

    def score(search: str, key: str, system: str = "model") -> dict:
        return next(r for r in results[search] if (r["system"], r["score"]) == (system, key))

    guided = ("{value:.3f} ({low:.2f} to {high:.2f})".format(**score("guided", k)) for k in KEYS)
    shuffled = "{value:.3f} (p = {p:.3f})".format(**score("guided", "radrqi.f1", "shuffled"))
    plain = (f"{score('plain', key)['value']:.3f}" for key in KEYS)
    return [f"{results['gamma']:g}", *guided, shuffled, *plain]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--presets", nargs="+", default=[p for p in PRESETS if p != "planned"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--split", default="test")
    parser.add_argument("--set", action="append", default=[], help="as for atag train")
    given = parser.parse_args()
    folder = export_snapshot("iu")
    for seed in given.seeds:
        for preset in given.presets:
            run = given.folder / "-".join([preset, *given.set, str(seed)])
            timing, result = (Path(f"{run}.{name}.json") for name in ("cpu", given.split))
            if not timing.exists():
                started, settings = time.process_time(), [f"seed={seed}", *given.set]
                atag.train(snapshot=folder, preset=preset, settings=settings, out=run)
                timing.write_text(json.dumps(round(time.process_time() - started)))
            if not result.exists():
                result.write_text(json.dumps(scores(run, Snapshot.load(folder), given.split)))
            cells = table_cells(json.loads(result.read_text()))
            print("|", " | ".join([run.name, *cells, timing.read_text()]), "|", flush=True)


if __name__ == "__main__":
    main()
