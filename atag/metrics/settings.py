"""The settings of scoring."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Protocol

from atag.errors import AtagError
from atag.types import SECTIONS

TEXT_METRICS = ("bleu", "meteor", "rouge_l", "cider")
CLINICAL_METRICS = ("ce", "radrqi", "mirqi", "keywords", "sides")
EXTRA = "extra"
"""Stands for every column of per-report scores in the user's table, and begins their keys."""
METRICS = (*TEXT_METRICS, *CLINICAL_METRICS, "repetition", EXTRA)
RESERVED_KEYS = frozenset(
    (
        *(*METRICS, "bleu_1", "bleu_2", "bleu_3", "bleu_4", "distinct", "copied", "comparisons"),
        *("groups", "plan", "classification", "stages", "wording", "pointing", "datasets"),
        *("format", "intervals", "differences", "controls", "reports", "notes", "signature"),
    )
)
"""The top-level keys of the JSON that are not a plug-in's."""
SECTION_CHOICES = (*SECTIONS, "both")
TOKENIZERS = ("default", "none", "r2gen-iu", "r2gen-mimic")
FORMATS = ("table", "json", "markdown", "latex")
MAX_RESAMPLES = 100_000


class Plugin(Protocol):
    """A metric of your own. It returns a number for each pair, as a list or a dict of lists.

    If it has a `signature` attribute, that goes into the scorecard's.
    """

    def __call__(self, references: list[str], generated: list[str], /) -> Any: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Every choice that can move a score.

    >>> Settings(metrics="bleu,ce", resamples=0).metrics
    ('bleu', 'ce')
    """

    metrics: Sequence[str] = tuple(name for name in METRICS if name != "meteor")
    """Built-in metrics or `all`, `bertscore`, installed plug-ins, `FILE.py:FUNCTION`, and columns
    of the table. METEOR needs an extra, Java and many seconds, so it is off by default."""
    section: str = "both"
    """`findings`, `impression` or `both`. Most published figures are for Findings alone."""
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
    abnormalities: Sequence[str] = ()
    """Those on which a run's classifier is scored. By default all."""
    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    """Functions to score with as well, by name."""
    lower_is_better: Sequence[str] = ()
    """The plug-ins, columns or keys on which the lowest score is the best."""
    bertscore_model: str = "roberta-large"
    bertscore_layer: int | None = None
    """By default the one that BERTScore's authors chose for the model."""

    def __post_init__(self) -> None:
        if not isinstance(self.plugins, Mapping) or any(map(callable, self.metrics)):
            raise AtagError('Give a function of your own a name: plugins={"name": function}.')
        object.__setattr__(self, "metrics", _metric_names(self.metrics))
        object.__setattr__(self, "lexicon", self.lexicon and Path(self.lexicon))
        for name in ("abnormalities", "lower_is_better"):
            object.__setattr__(self, name, listed(getattr(self, name)))
        if not self.metrics and not self.plugins:
            raise AtagError(f"Name a metric. Choose from {', '.join(METRICS)}.")
        check_choice("section", self.section, SECTION_CHOICES)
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


def listed(names: Sequence[str]) -> tuple[str, ...]:
    """Names as they are, or from one string with commas between them."""
    parts = names.split(",") if isinstance(names, str) else names
    return tuple(filter(None, map(str.strip, parts)))


def _metric_names(given: Sequence[str]) -> tuple[str, ...]:
    """`habits` is the released name of `repetition`."""
    meanings = {"all": METRICS, "habits": ["repetition"]} | {
        n: [n] for n in (*METRICS, "bertscore")
    }
    names: list[str] = []
    for name in listed(given):
        words = name.lower().split()
        built_in = meanings.keys() >= set(words)
        names += [each for word in words for each in meanings[word]] if built_in else [name]
    return tuple(dict.fromkeys(names))


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise AtagError(f"{given!r} is not a {what}. Choose from {', '.join(choices)}.")
