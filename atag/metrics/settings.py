"""The settings of scoring."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from atag.errors import AtagError

TEXT_METRICS = ("bleu", "meteor", "rouge_l", "cider")
CLINICAL_METRICS = ("ce", "radrqi", "mirqi", "keywords", "sides")
METRICS = (*TEXT_METRICS, *CLINICAL_METRICS, "repetition")
TOKENIZERS = ("default", "none", "r2gen-iu", "r2gen-mimic")
FORMATS = ("table", "json", "markdown", "latex")
MAX_RESAMPLES = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Every choice that can move a score.

    >>> Settings(metrics="bleu,ce", resamples=0).metrics
    ('bleu', 'ce')
    """

    metrics: Sequence[str] = tuple(name for name in METRICS if name != "meteor")
    """Names, or `all`. METEOR needs an extra, Java and many seconds, so it is off by default."""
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
        object.__setattr__(self, "metrics", _metric_names(self.metrics))
        object.__setattr__(self, "lexicon", self.lexicon and Path(self.lexicon))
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

    def changed(self, values: Mapping[str, Any]) -> "Settings":
        """With those of `values` that are settings and are not None."""
        names = (field.name for field in fields(self))
        return replace(self, **{n: values[n] for n in names if values.get(n) is not None})


def _metric_names(given: Sequence[str]) -> tuple[str, ...]:
    """`habits` is the released name of `repetition`."""
    names = given.replace(",", " ").split() if isinstance(given, str) else given
    meanings = {"all": METRICS, "habits": ["repetition"], **{name: [name] for name in METRICS}}
    return tuple(dict.fromkeys(each for n in names for each in meanings.get(n.lower(), [n])))


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise AtagError(f"{given!r} is not a {what}. Choose from {', '.join(choices)}.")
