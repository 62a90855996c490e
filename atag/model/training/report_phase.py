"""The phase in which one of the papers' decoders learns whole reports."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from atag.model.data.dataset import CachedStudies
from atag.model.decoders.free_writer import FreeWriter
from atag.model.decoders.guidance import emptied
from atag.model.decoders.salience import Mention
from atag.model.decoders.tokenizer import END, IMPRESSION, START, STOP, UNKNOWN
from atag.model.reporter import Reporter
from atag.model.training.decoder_phases import DecoderPhase


class ReportTarget(NamedTuple):
    tokens: list[int]
    stating: Tensor
    """For each token after the first, whether its sentence states a finding."""
    mentions: list[Mention]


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
        self.target = lru_cache(1 << 14)(self._read_target)

    @property
    def writer(self) -> FreeWriter:
        return self._writer[0]

    def token_losses(self, rows: Tensor, inputs: Tensor) -> Tensor:
        config = self.model.config.decoder
        texts, stating, mentions = zip(*map(self.target, rows.tolist()), strict=True)
        with torch.set_grad_enabled(inputs.requires_grad):
            embedding = self.model.encode(inputs)
        if salience := self.writer.salience:
            embedding = salience.marked(embedding, mentions)
        if not self.training:
            return self.teacher_forcing_loss(texts, self.decoder.start(embedding))
        # The empty condition learns what reports usually say, so it is not weighted.
        hidden = torch.rand(len(rows)) < config.empty_rate
        losses = self.teacher_forcing_loss(texts, self.decoder.start(emptied(embedding, hidden)))
        weighted = pad_sequence(list(stating), batch_first=True) & ~hidden[:, None]
        return losses * (1 + (config.finding_weight - 1) * weighted.to(losses.device))

    def _read_target(self, row: int) -> ReportTarget:
        """A sentence with a word that is never written is left out, unless it states a finding.

        Then only the word is, or "Stable cardiomegaly" could never be said.
        """
        writer, start = self.writer, 1
        whole = writer.tokenizer.encode(*self.sections.row(row))
        tokens, stating, mentions = [START], [], []
        for end, token in enumerate(whole, 1):
            if token in (STOP, IMPRESSION, END):
                sentence, start = whole[start:end], end
                found = writer.extractor.findings(writer.tokenizer.sentence(sentence))
                found = [finding for finding in found if finding.status == "present"]
                if found or UNKNOWN not in sentence:
                    tokens += (known := [word for word in sentence if word != UNKNOWN])
                    stating += [bool(found)] * len(known)
                    mentions += writer.mentions(found)
        most = writer.max_tokens
        return ReportTarget(tokens[: most + 1], torch.tensor(stating[:most]), mentions)
