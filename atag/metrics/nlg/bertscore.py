"""BERTScore (Zhang et al., ICLR 2020), as a plug-in. It imports torch only when it is made."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from atag.console import track
from atag.errors import AtagError, require

# The layers that the metric's authors tuned, by the model's name without its owner.
_LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "distilroberta-base": 5,
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "distilbert-base-uncased": 5,
    "deberta-xlarge-mnli": 40,
}
_PAIRS_AT_ONCE = 1024
_BATCH = 16

Tokens = tuple[NDArray[np.float32], NDArray[np.bool_]]
"""A text's unit vectors, and which of them are words and not its start and end."""


class BertScore:
    """Each token is matched to the other text's most similar one, with no IDF or rescaling.

    `model` is a Hugging Face name or a folder. An empty text scores 0.

        atag.score("pairs.csv", plugins={"bertscore": BertScore("distilbert-base-uncased")})
    """

    def __init__(self, model: str = "roberta-large", layer: int | None = None) -> None:
        if (layer := _LAYERS.get(model.rpartition("/")[2]) if layer is None else layer) is None:
            raise AtagError(f"No layer is known to suit {model}. Give --bertscore-layer.")
        transformers = require("transformers", extra="huggingface")
        self._torch = require("torch", extra="huggingface")
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # or it lists every weight that is not used
        try:
            config = transformers.AutoConfig.from_pretrained(model)
            if not 1 <= layer <= config.num_hidden_layers:
                raise AtagError(f"{model} has layers 1 to {config.num_hidden_layers}, not {layer}.")
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(model, use_fast=False)
            self._model = transformers.AutoModel.from_pretrained(
                model, num_hidden_layers=layer, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise AtagError(f"BERTScore's model {model} did not load: {error}") from error
        finally:
            transformers.logging.set_verbosity(verbosity)
        self._model.to("cuda" if self._torch.cuda.is_available() else "cpu").eval()
        self.signature = f"{model.rpartition('/')[2]}-L{layer}"

    def __call__(self, references: list[str], generated: list[str]) -> dict[str, list[float]]:
        scores = np.zeros((len(references), 3))
        # A reference's pairs lie together, so that it is encoded once for all the systems.
        order = sorted(range(len(references)), key=references.__getitem__)
        for first in track(range(0, len(order), _PAIRS_AT_ONCE), "BERTScore"):
            rows = order[first : first + _PAIRS_AT_ONCE]
            tokens = self._encode([side[row] for side in (references, generated) for row in rows])
            for row in rows:
                scores[row] = _match(tokens[references[row]], tokens[generated[row]])
        return dict(zip(("precision", "recall", "f1"), scores.T.tolist(), strict=True))

    def _encode(self, texts: Sequence[str]) -> dict[str, Tokens]:
        tokenizer, tokens = self._tokenizer, {}
        limit = min(tokenizer.model_max_length, self._model.config.max_position_embeddings)
        spaced = {"add_prefix_space": True} if "Roberta" in type(tokenizer).__name__ else {}
        ids = {
            text: tokenizer.encode(text.strip(), max_length=limit, truncation=True, **spaced)
            for text in dict.fromkeys(texts)
        }
        by_length = sorted(ids, key=lambda text: len(ids[text]))
        for first in range(0, len(by_length), _BATCH):
            batch = by_length[first : first + _BATCH]
            padded = tokenizer.pad({"input_ids": [ids[t] for t in batch]}, return_tensors="pt")
            with self._torch.inference_mode():
                output = self._model(**padded.to(self._model.device))
            states = output.last_hidden_state.float().cpu().numpy()
            for text, vectors in zip(batch, states, strict=True):
                vectors = vectors[: len(ids[text])]
                words = ~np.isin(ids[text], [tokenizer.cls_token_id, tokenizer.sep_token_id])
                tokens[text] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), words
        return tokens


def _match(reference: Tokens, generated: Tokens) -> tuple[float, float, float]:
    if not (reference[1].any() and generated[1].any()):
        return 0, 0, 0
    similarity = generated[0] @ reference[0].T
    precision = similarity.max(axis=1)[generated[1]].mean()
    recall = similarity.max(axis=0)[reference[1]].mean()
    return precision, recall, 2 * precision * recall / (precision + recall)
