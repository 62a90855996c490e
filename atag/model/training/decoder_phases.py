"""The phase in which a decoder learns to write: whole reports, or sentences from their plans."""

from collections import Counter
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from atag.errors import AtagError
from atag.model.decoders.base import Decoder, State
from atag.model.decoders.tokenizer import PAD, UNKNOWN
from atag.model.planned.sentence_plan import SentencePlan
from atag.model.planned.targets import Target
from atag.model.planned.writer import PlannedWriter
from atag.model.processes import shared_out
from atag.model.reporter import Reporter
from atag.model.training.phase import Phase, batches_by_length


class DecoderPhase(Phase):
    name = "decoder"
    score_name = "log-likelihood"
    decoder: Decoder
    lengths: Tensor
    validation_rows: Tensor
    usual_tokens: int
    """Divides the loss. A mean over each text would slight the long ones: the abnormal ones."""

    def token_losses(self, rows: Tensor, inputs: Tensor) -> Tensor:
        """[rows, tokens], and zero for padding."""
        raise NotImplementedError

    def batches(self) -> list[Tensor]:
        return batches_by_length(self.training_rows, self.lengths, self.schedule.batch_size)

    def loss(self, rows: Tensor, inputs: Tensor) -> Tensor:
        return self.token_losses(rows, inputs).sum() / self.usual_tokens

    def validate(self) -> float:
        by_length = self.validation_rows[self.lengths[self.validation_rows].argsort()]

        def measure(rows: Tensor) -> tuple[float, int]:
            losses = self.token_losses(rows, self.inputs(rows))
            return losses.sum().item(), int(losses.count_nonzero())

        parts = shared_out(measure, list(by_length.split(self.schedule.batch_size)))
        return -sum(loss for loss, _ in parts) / max(sum(tokens for _, tokens in parts), 1)

    def teacher_forcing_loss(self, texts: Iterable[list[int]], state: State) -> Tensor:
        tokens = pad_sequence([torch.tensor(text) for text in texts], True, PAD).to(
            self.model.device
        )
        logits = self.decoder(tokens[:, :-1], state)
        losses = functional.cross_entropy(
            logits.flatten(0, 1), tokens[:, 1:].flatten(), ignore_index=PAD, reduction="none"
        )
        return losses.view(len(tokens), -1)


class SentencePhase(DecoderPhase):
    """Each distinct sentence is learned once, weighted by the root of its count."""

    usual_tokens = 8

    def __init__(
        self,
        model: Reporter,
        writer: PlannedWriter,
        training: Iterable[Target],
        validation: Iterable[Target],
    ) -> None:
        super().__init__(model, model.config.decoder_schedule)
        self.decoder = decoder = writer.decoder
        encode = writer.tokenizer.encode_sentence

        def usable(targets: Iterable[Target]) -> Counter[tuple[SentencePlan, str]]:
            counts = Counter((target.plan, target.text) for target in targets)
            return Counter(
                {
                    (plan, text): count
                    for (plan, text), count in counts.items()
                    if decoder.knows(plan) and UNKNOWN not in encode(text)
                }
            )

        taught, asked = usable(training), usable(validation)
        if not taught:
            raise AtagError(
                "No training report has a plain English sentence about the chest to learn from."
            )
        verbs = set(encode("a an is are")[1:-1])
        for plan, text in taught:
            decoder.allow_tokens(plan, encode(text), verbs)
        examples = [*taught.items(), *(asked or taught).items()]
        plans = [plan for (plan, _), _ in examples]
        self.texts = [encode(text) for (_, text), _ in examples]
        self.weights = torch.tensor([count**0.5 for _, count in examples], device=model.device)
        self.lengths = torch.tensor([len(text) for text in self.texts])
        rows = torch.arange(len(examples))
        self.training_rows, self.validation_rows = rows[: len(taught)], rows[len(taught) :]
        self.inputs = lambda rows: decoder.flags([plans[row] for row in rows.tolist()])
        self._start = decoder.start_from

    def token_losses(self, rows: Tensor, inputs: Tensor) -> Tensor:
        losses = self.teacher_forcing_loss(
            (self.texts[row] for row in rows.tolist()), self._start(inputs)
        )
        return losses * self.weights[rows, None]
