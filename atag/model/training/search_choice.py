"""Settles what a search leaves to training: its least length, and its guidance."""

import torch
from msgspec.structs import replace

from atag.metrics import scoring
from atag.metrics.pairs import Pairs
from atag.metrics.settings import Settings
from atag.model.decoders.tokenizer import IMPRESSION
from atag.model.processes import log_rank0
from atag.model.training.phase import subsample
from atag.model.training.report_phase import ReportPhase

GAMMAS = (0.5, 1.0, 1.5, 2.5)
MAX_TRIAL_STUDIES = 400
_MERIT = {"ce.13.micro.f1": 1, "radrqi.f1": 1, "bleu_4": 3}
"""BLEU-4 counts threefold, since it moves least, and falls when the text stops making sense."""


@torch.no_grad()
def choose_search(phase: ReportPhase) -> None:
    """Call it once the model is calibrated, since the plans depend on that."""
    writer, search = phase.writer, phase.model.config.search
    if search.min_tokens == "auto":
        texts = (phase.target(row).tokens for row in subsample(phase.training_rows, 2000).tolist())
        lengths = [text.index(IMPRESSION) if IMPRESSION in text else len(text) for text in texts]
        writer.min_tokens.fill_(int(torch.tensor(lengths).median()) - 1)
    if search.guidance == "auto":
        writer.guidance.fill_(gamma := _best_gamma(phase))
        log_rank0(f"Guidance of {gamma} scores best on validation.")


def _best_gamma(phase: ReportPhase) -> float:
    model, writer = phase.model, phase.writer
    rows = subsample(phase.validation_rows, MAX_TRIAL_STUDIES)
    seen = (model.classify(phase.inputs(batch)) for batch in rows.split(writer.search.batch_size))
    given = [(batch.embedding, writer.plan(batch)) for batch in seen]
    references = phase.reports.gather(rows.numpy()).to_list()
    settings = Settings(metrics=("bleu", "ce", "radrqi"), controls=False, resamples=0)

    def merit(gamma: float) -> float:
        search = replace(writer.search, guidance=gamma)
        reports = (report for batch in given for report in writer.decode(*batch, search))
        texts = [" ".join(text for _, text in report) for report in reports]
        card = scoring.score(Pairs.of(references, texts), settings)
        return sum(weight * (card[key] or 0) for key, weight in _MERIT.items())

    return max(GAMMAS, key=merit)
