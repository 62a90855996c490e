"""The phase in which one of the papers' decoders learns whole reports, and its guidance is set."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from atag.metrics import scoring
from atag.metrics.pairs import Pairs
from atag.metrics.settings import Settings
from atag.model.data.dataset import CachedStudies
from atag.model.decoders.guidance import emptied
from atag.model.decoders.tokenizer import END, IMPRESSION, STOP, UNKNOWN
from atag.model.decoders.writer import FreeWriter
from atag.model.encoders.graph import Embedding
from atag.model.processes import done_once, log_rank0
from atag.model.reporter import Reporter
from atag.model.training.decoder_phases import DecoderPhase
from atag.model.training.phase import subsample

GAMMAS = (0.5, 1.0, 1.5, 2.25)
MAX_TRIAL_STUDIES = 400
_MERIT = {"ce.13.micro.f1": 1, "radrqi.f1": 1, "bleu_4": 3}
"""BLEU-4 counts threefold, since it moves least, and falls when the text stops making sense."""


class ReportPhase(DecoderPhase):
    usual_tokens = 50

    def __init__(self, model: Reporter, writer: FreeWriter, studies: CachedStudies) -> None:
        super().__init__(model, model.config.decoder_schedule)
        # With the visual features, views go on being hidden, so the decoder learns to do with one.
        self.visual, self.decoder, self.inputs = model.visual, writer.decoder, studies.features
        self.studies, self._writer = studies, (writer,)  # in a tuple, its weights are not ours
        self.sections = studies.snapshot.studies.select("findings", "impression")
        self.reports = studies.snapshot.reports
        self.lengths = torch.tensor(self.reports.str.len_chars().to_list())
        self.training_rows = studies.rows("train", self.lengths > 0)
        self.validation_rows = studies.rows("validation", self.lengths > 0)
        self._target = lru_cache(1 << 14)(self._read_target)

    @property
    def writer(self) -> FreeWriter:
        return self._writer[0]

    def token_losses(self, rows: Tensor, inputs: Tensor) -> Tensor:
        config, embedding = self.model.config.decoder, self._embed(inputs)
        texts, stating = zip(*map(self._target, rows.tolist()), strict=True)
        if not self.training:
            return self.teacher_forcing_loss(texts, self.decoder.start(embedding))
        # The empty condition learns what reports usually say, so it is not weighted.
        hidden = torch.rand(len(rows)) < config.empty_rate
        losses = self.teacher_forcing_loss(texts, self.decoder.start(emptied(embedding, hidden)))
        weighted = pad_sequence(list(stating), batch_first=True) & ~hidden[:, None]
        return losses * (1 + (config.finding_weight - 1) * weighted.to(losses.device))

    @torch.no_grad()
    def finish(self) -> None:
        if self.model.config.search.guidance == "auto":
            self.writer.guidance.fill_(gamma := done_once(self._best_gamma))
            log_rank0(f"Guidance of {gamma} scores best on validation.")

    def _best_gamma(self) -> float:
        rows, search = subsample(self.validation_rows, MAX_TRIAL_STUDIES), self.model.config.search
        embeddings = [self._embed(self.inputs(batch)) for batch in rows.split(search.batch_size)]
        references = self.reports.gather(rows.numpy()).to_list()
        settings = Settings(metrics=("bleu", "ce", "radrqi"), controls=False, resamples=0)

        def merit(gamma: float) -> float:
            reports = (r for batch in embeddings for r in self.writer.decode(batch, gamma, search))
            texts = [" ".join(text for _, text in report) for report in reports]
            card = scoring.score(Pairs.of(references, texts), settings)
            return sum(weight * (card[key] or 0) for key, weight in _MERIT.items())

        return max(GAMMAS, key=merit)

    def _embed(self, inputs: Tensor) -> Embedding:
        if self.writer.salience:
            return self.writer.told(self.model.classify(inputs))
        with torch.set_grad_enabled(inputs.requires_grad):
            return self.model.encode(inputs)

    def _read_target(self, row: int) -> tuple[list[int], Tensor]:
        """A report's tokens and, for each after the first, whether its sentence states a finding.

        Words that are never written are skipped, or "Stable cardiomegaly" could never be said.
        """
        tokenizer, extractor = self.writer.tokenizer, self.writer.extractor
        tokens = [t for t in tokenizer.encode(*self.sections.row(row)) if t != UNKNOWN]
        stating, start = torch.zeros(len(tokens), dtype=torch.bool), 1
        for at, token in enumerate(tokens):
            if token in (STOP, IMPRESSION, END):
                found = extractor.findings(tokenizer.sentence(tokens[start:at]))
                stating[start : at + 1] = any(finding.status == "present" for finding in found)
                start = at + 1
        end = self.writer.max_tokens + 1
        return tokens[:end], stating[1:end]
