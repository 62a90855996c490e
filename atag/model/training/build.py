"""A new model for some studies, with the phases that train it."""

from itertools import chain

import torch
from torch import Tensor

from atag.model.backbone import Backbone
from atag.model.config import Config
from atag.model.data.dataset import CachedStudies
from atag.model.data.labels import Labels
from atag.model.decoders.free_writer import FreeWriter
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.planned.style import learn_style
from atag.model.planned.targets import Target, TargetReader
from atag.model.planned.writer import PlannedWriter
from atag.model.processes import done_once
from atag.model.reporter import Reporter, TextStatistics
from atag.model.training.decoder_phases import SentencePhase
from atag.model.training.encoder_phase import EncoderPhase
from atag.model.training.phase import Phase, subsample
from atag.model.training.report_phase import ReportPhase

SAMPLE_STUDIES = 512
"""This many are held at once, to take statistics from."""
MAX_STYLE_REPORTS = 50_000


def build_model(
    config: Config, studies: CachedStudies, backbone: Backbone
) -> tuple[Reporter, list[Phase]]:
    torch.manual_seed(config.seed)
    snapshot, rows = studies.snapshot, studies.rows("train")
    language, min_count = TextStatistics(), config.decoder.min_word_count
    if config.decoder.kind == "planned":
        reader = TargetReader(snapshot.lexicon)
        reports = _targets(reader, studies, "train")
        texts = (" ".join(target.text for target in report) for report in reports)
        taught = _with_plainer(reader, reports)
        language = TextStatistics(
            Tokenizer.learn(texts, min_count).tokens, learn_style(reports, taught, min_count)
        )
    elif config.decoder.kind != "none":
        language = TextStatistics(
            Tokenizer.learn(snapshot.reports.gather(rows.numpy()), min_count).tokens
        )

    model = Reporter(config, snapshot.graph, snapshot.lexicon, language, backbone)

    def fit_projection() -> dict[str, Tensor]:
        model.visual.fit(sample_features(studies))
        return {name: tensor.cpu() for name, tensor in model.visual.state_dict().items()}

    # Principal components are not unique, so processes that each fitted them could differ.
    model.visual.load_state_dict(done_once(fit_projection))

    phases: list[Phase] = [EncoderPhase(model, studies, Labels(studies, config.encoder))]
    if isinstance(model.writer, PlannedWriter):
        asked = _with_plainer(reader, _targets(reader, studies, "validation"))
        phases.append(SentencePhase(model, model.writer, chain(*taught), chain(*asked)))
    elif isinstance(model.writer, FreeWriter):
        phases.append(ReportPhase(model, model.writer, studies))
    # The phase that changes the backbone goes first, as the other rests on what it leaves.
    return model, sorted(phases, key=lambda phase: not phase.backbone)


@torch.no_grad()
def sample_features(studies: CachedStudies) -> Tensor:
    """Those of evenly spaced training studies."""
    rows = subsample(studies.rows("train"), SAMPLE_STUDIES)
    return studies.features(rows).cpu()


def _with_plainer(reader: TargetReader, reports: list[list[Target]]) -> list[list[Target]]:
    return [[t for one in report for t in (one, *reader.plainer(one))] for report in reports]


def _targets(reader: TargetReader, studies: CachedStudies, split: str) -> list[list[Target]]:
    rows = subsample(studies.rows(split), MAX_STYLE_REPORTS).numpy()
    sections = studies.snapshot.studies.select("findings", "impression")[rows]
    return [targets for row in sections.iter_rows() if (targets := list(reader.targets(*row)))]
