"""The options that the three scoring commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from atag.errors import AtagError
from atag.metrics.settings import FORMATS, METRICS, TOKENIZERS, Settings, check_choice

if TYPE_CHECKING:
    from atag.metrics.scorecard import Scorecard

_DEFAULT = Settings()


def _says(sentence: str, *names: str) -> Any:
    return Option(*names, help=sentence)


@dataclass(frozen=True, kw_only=True)
class Options:
    metrics: Annotated[
        str | None,
        _says(
            f"Give a list from {', '.join(METRICS)}, bertscore and all. A name may also be a "
            "plug-in, FILE.py:FUNCTION, or a column of the table.  [default: all but meteor]"
        ),
    ] = None
    section: Annotated[
        str, _says("Score findings, impression or both. Papers mostly score findings.")
    ] = _DEFAULT.section
    tokenizer: Annotated[str, _says(f"Choose from {', '.join(TOKENIZERS)}.")] = _DEFAULT.tokenizer
    uncertain: Annotated[str, _says("Count an uncertain finding as negative or positive.")] = (
        _DEFAULT.uncertain
    )
    top_k: Annotated[int, _says("RadRQI covers this many abnormalities.")] = _DEFAULT.top_k
    controls: Annotated[bool, _says("Also score baselines that never see the image.")] = True
    resamples: Annotated[int, _says("Draw this many bootstrap samples, or 0 for none.")] = (
        _DEFAULT.resamples
    )
    seed: Annotated[int, _says("Seed the bootstrap and the controls.")] = _DEFAULT.seed
    lexicon: Annotated[Path | None, _says("Add your own terms, as term,concept,kind.")] = None
    reference_labels: Annotated[
        Path | None, _says("Use another labeler's labels for the references.")
    ] = None
    generated_labels: Annotated[
        list[Path] | None, _says("Use its labels for the generated reports, once for each system.")
    ] = None
    labeler: Annotated[str, _says("Name that labeler in the signature.")] = _DEFAULT.labeler
    abnormalities: Annotated[
        str | None, _says("Score a run's classifier on this list of abnormalities only.")
    ] = None
    lower_is_better: Annotated[
        str | None, _says("List the plug-ins or columns on which the lowest score wins.")
    ] = None
    bertscore_model: Annotated[str, _says("Use this Hugging Face model or folder.")] = (
        _DEFAULT.bertscore_model
    )
    bertscore_layer: Annotated[int | None, _says("Use this layer of that model.")] = None
    form: Annotated[str, _says(f"Print one of {', '.join(FORMATS)}.", "--format")] = "table"
    json: Annotated[bool, _says("Print JSON.", "--json")] = False
    columns: Annotated[
        str | None, _says("Print one table of these JSON keys, such as bleu_4,ce.14.micro.f1.")
    ] = None
    html: Annotated[Path | None, _says("Also write an offline page. It holds report text.")] = None
    per_report: Annotated[Path | None, _says("Also write each report's scores as CSV.")] = None
    save_pairs: Annotated[Path | None, _says("Also write id,reference,generated as CSV.")] = None

    @property
    def labels(self) -> list[Path]:
        return [path for path in [self.reference_labels, *(self.generated_labels or ())] if path]

    def settings(self) -> Settings:
        """Checks the output options too, so that no scoring is done in vain."""
        from atag.io.atomic import refuse_existing

        check_choice("format", self.form, FORMATS)
        if self.columns and (self.json or self.form == "json"):
            raise AtagError("JSON has every score. Leave out --columns.")
        for path in filter(None, (self.html, self.per_report, self.save_pairs)):
            refuse_existing(path)
        return Settings().changed(vars(self))

    def show(self, card: "Scorecard") -> None:
        print(card.render("json" if self.json else self.form, self.columns or ()))
        card.save(html=self.html, per_report=self.per_report, pairs=self.save_pairs)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Options` in place of the command's first parameter."""
    shared = inspect.signature(Options).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def run(**given: Any) -> None:
        command(Options(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
