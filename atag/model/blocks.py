"""The encoders and decoders by name: the built-in ones, and those of other packages.

A program may add to these tables. An installed package adds to them by the entry point groups
`atag.encoders` and `atag.decoders`. A run names its blocks, and never any code to import.
"""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TypeVar

from atag.errors import AtagError
from atag.model.config import Config, DecoderConfig, EncoderConfig
from atag.model.decoders.base import Decoder, DecoderSpec
from atag.model.decoders.gated_transformer import SentenceGatedTransformer, TokenGatedTransformer
from atag.model.decoders.memories import (
    CrossModalTransformer,
    MeshedTransformer,
    RelationalTransformer,
)
from atag.model.decoders.sentence_lstm import GatedSentenceLSTM, SentenceLSTM
from atag.model.decoders.transformer import Transformer
from atag.model.decoders.word_lstm import AdaptiveLSTM, WordLSTM
from atag.model.encoders.graph import Encoder, GraphEncoder, LinearEncoder
from atag.model.encoders.graph_index import GraphIndex

Block = TypeVar("Block")

ENCODERS: dict[str, Callable[[GraphIndex, int, EncoderConfig], Encoder]] = {
    "linear": LinearEncoder,
    "graph": GraphEncoder,
}
DECODERS: dict[str, Callable[[DecoderSpec], Decoder]] = {
    "word-lstm": WordLSTM,
    "adaptive-lstm": AdaptiveLSTM,
    "sentence-lstm": SentenceLSTM,
    "sentence-lstm with a sentence gate": GatedSentenceLSTM,
    "transformer": Transformer,
    "transformer with a sentence gate": SentenceGatedTransformer,
    "transformer with a token gate": TokenGatedTransformer,
    "meshed": MeshedTransformer,
    "relational": RelationalTransformer,
    "cross-modal": CrossModalTransformer,
}


def encoder_kind(config: EncoderConfig) -> Callable[[GraphIndex, int, EncoderConfig], Encoder]:
    return _find(config.kind, ENCODERS, "encoder")


def decoder_kind(config: DecoderConfig) -> Callable[[DecoderSpec], Decoder]:
    gate = "" if config.gate == "none" else f" with a {config.gate} gate"
    return _find(config.kind + gate, DECODERS, "decoder")


def check_blocks(config: Config) -> None:
    """Refuse an unknown name now, and not once the features are computed."""
    encoder_kind(config.encoder)
    if config.decoder.kind not in ("planned", "none"):
        decoder_kind(config.decoder)


def _find(name: str, known: dict[str, Block], family: str) -> Block:
    if name in known:
        return known[name]
    installed = entry_points(group=f"atag.{family}s")
    if name not in installed.names:
        raise AtagError(
            f"There is no {family} {name!r}. Install the package that has it, or choose from: "
            f"{', '.join([*known, *installed.names])}."
        )
    block: Block = installed[name].load()
    return block
