"""A new model, and the phases that will train it."""

from itertools import chain

import torch
from torch import Tensor

from atag.model.backbone import Backbone
from atag.model.config import Config
from atag.model.decoder_phases import ReportPhase, SentencePhase
from atag.model.encoder_phase import EncoderPhase
from atag.model.phase import Phase, spread
from atag.model.planned.style import learn_style
from atag.model.planned.targets import Target, TargetReader
from atag.model.planned.writer import PlannedWriter
from atag.model.reporter import Language, Reporter
from atag.model.studies import Studies
from atag.model.vocabulary import Vocabulary
from atag.model.writer import FreeWriter

SAMPLE_CELLS = 32_768
"""At most this many positions of each view are held at once, to take statistics from."""
MAX_STYLE_REPORTS = 50_000


def make_course(
    config: Config, studies: Studies, backbone: Backbone
) -> tuple[Reporter, list[Phase]]:
    torch.manual_seed(config.seed)
    snapshot, rows = studies.snapshot, studies.rows("train")
    language, min_count = Language(), config.decoder.min_word_count
    if config.decoder.kind == "planned":
        reader = TargetReader(snapshot.lexicon)
        reports = _targets(reader, studies, "train")
        texts = (" ".join(target.text for target in report) for report in reports)
        taught = _with_plainer(reader, reports)
        language = Language(
            Vocabulary.learn(texts, min_count).tokens, learn_style(reports, taught, min_count)
        )
    elif config.decoder.kind != "none":
        language = Language(
            Vocabulary.learn(snapshot.reports.gather(rows.numpy()), min_count).tokens
        )

    model = Reporter(config, snapshot.graph, snapshot.lexicon, language, backbone)
    model.visual.fit(sample_features(studies, backbone))

    phases: list[Phase] = [EncoderPhase(model, studies)]
    if isinstance(model.writer, PlannedWriter):
        asked = _with_plainer(reader, _targets(reader, studies, "validation"))
        phases.append(SentencePhase(model, model.writer, chain(*taught), chain(*asked)))
    elif isinstance(model.writer, FreeWriter):
        phases.append(ReportPhase(model, model.writer, studies))
    # The phase that changes the backbone goes first, as the other rests on what it leaves.
    return model, sorted(phases, key=lambda phase: not phase.backbone)


@torch.no_grad()
def sample_features(studies: Studies, backbone: Backbone) -> Tensor:
    """Those of evenly spaced training studies."""
    return studies.features(spread(studies.rows("train"), SAMPLE_CELLS // backbone.shape[0])).cpu()


def _with_plainer(reader: TargetReader, reports: list[list[Target]]) -> list[list[Target]]:
    return [[t for one in report for t in (one, *reader.plainer(one))] for report in reports]


def _targets(reader: TargetReader, studies: Studies, split: str) -> list[list[Target]]:
    rows = spread(studies.rows(split), MAX_STYLE_REPORTS).numpy()
    sections = studies.snapshot.studies.select("findings", "impression")[rows]
    return [targets for row in sections.iter_rows() if (targets := list(reader.targets(*row)))]
