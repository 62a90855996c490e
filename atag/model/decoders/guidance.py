"""Classifier-free guidance (Ho and Salimans 2022), for every decoder of whole reports.

The likeliest report is a normal one for nearly every study. So each token is ranked by how much
likelier the study makes it than it is when the decoder is told nothing.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from atag.model.decoders.base import State
from atag.model.encoders.graph import Embedding

PLAUSIBLE = 4.0
"""Only tokens within this log-probability of the likeliest can be chosen."""
CERTAIN = 30.0
"""As a logit."""


class Guidance(NamedTuple):
    empty: State
    """The decoder's state for the `emptied` embedding."""
    weight: float

    def apply(self, given: Tensor, usual: Tensor, texts: Tensor) -> Tensor:
        """c + gamma (c - u), from the log-probabilities c with the study and u without it.

        A word that `texts` already have gains nothing, or the report would say it over and over.
        """
        gain = given - usual
        gain = gain.scatter(-1, texts, gain.gather(-1, texts).clamp(max=0))
        implausible = given < given.amax(-1, keepdim=True) - PLAUSIBLE
        return (given + self.weight * gain).masked_fill(implausible, -torch.inf).log_softmax(-1)


def emptied(embedding: Embedding, studies: Tensor | None = None) -> Embedding:
    """With nothing left of the flagged studies, or of any, but whether they are normal.

    Without that, guidance would seek out the rarest ways to say that nothing is wrong.
    """
    if studies is None:
        studies = torch.ones(len(embedding.visual), dtype=torch.bool)
    flags = studies.to(embedding.visual.device)
    empty = Embedding(
        *(
            part.masked_fill(flags.view(-1, *[1] * (part.ndim - 1)), -CERTAIN * ("logits" in name))
            for name, part in zip(Embedding._fields, embedding, strict=True)
        )
    )
    empty.abnormality_logits[:, 0] = embedding.abnormality_logits[:, 0]
    return empty
