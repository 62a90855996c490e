"""Every choice that can move a score."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from atag.errors import AtagError

TEXT_METRICS = ("bleu", "meteor", "rouge_l", "cider")
CLINICAL_METRICS = ("ce", "radrqi", "mirqi", "keywords", "sides")
METRICS = (*TEXT_METRICS, *CLINICAL_METRICS, "habits")
TOKENIZERS = ("default", "none", "r2gen-iu", "r2gen-mimic")
FORMATS = ("table", "json", "markdown", "latex")
MAX_RESAMPLES = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    metrics: Sequence[str] = tuple(name for name in METRICS if name != "meteor")
    """METEOR needs an extra, Java and many seconds, so it has to be asked for."""
    tokenizer: str = "default"
    uncertain: str = "negative"
    """What an uncertain finding counts as in clinical efficacy and the three stages."""
    top_k: int = 25
    """How many of the references' commonest abnormalities RadRQI covers."""
    controls: bool = True
    resamples: int = 1000
    """0 turns off intervals and paired tests."""
    seed: int = 0
    lexicon: Path | None = None
    """A table of `term,concept,kind` that adds to the built-in lexicon."""
    labeler: str = "supplied"
    """Whose the labels are, for the signature, when they replace ours."""

    def __post_init__(self) -> None:
        for metric in self.metrics or [""]:
            check_choice("metric", metric, METRICS)
        check_choice("tokenizer", self.tokenizer, TOKENIZERS)
        check_choice("policy for uncertain findings", self.uncertain, ("negative", "positive"))
        if self.top_k < 1:
            raise AtagError(f"Top-K must be 1 or more, not {self.top_k}.")
        if self.seed < 0:
            raise AtagError(f"The seed must be 0 or more, not {self.seed}.")
        if self.resamples and not 100 <= self.resamples <= MAX_RESAMPLES:
            raise AtagError(f"Use 100 to {MAX_RESAMPLES:,} resamples, or 0, not {self.resamples}.")


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise AtagError(f"{given!r} is not a {what}. Choose from {', '.join(choices)}.")
