"""The options that the three scoring commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from atag.metrics.settings import FORMATS, METRICS, TOKENIZERS, Settings, check_choice

if TYPE_CHECKING:
    from atag.metrics.scorecard import Scorecard

_DEFAULT = Settings()


@dataclass(frozen=True, kw_only=True)
class Options:
    metrics: Annotated[
        str,
        Option(
            help=f"all, or some of {', '.join(METRICS)}.  [default: all but meteor]",
            show_default=False,
        ),
    ] = ",".join(_DEFAULT.metrics)
    tokenizer: Annotated[str, Option(help=f"One of {', '.join(TOKENIZERS)}.")] = _DEFAULT.tokenizer
    uncertain: Annotated[
        str, Option(help="What an uncertain finding counts as: negative or positive.")
    ] = _DEFAULT.uncertain
    top_k: Annotated[int, Option(help="Abnormalities that RadRQI covers.")] = _DEFAULT.top_k
    controls: Annotated[bool, Option(help="Score the controls too.")] = True
    resamples: Annotated[int, Option(help="For intervals and tests; 0 for none.")] = (
        _DEFAULT.resamples
    )
    seed: Annotated[int, Option(help="For the resamples and the controls.")] = _DEFAULT.seed
    lexicon: Annotated[Path | None, Option(help="Your own terms, as term,concept,kind.")] = None
    reference_labels: Annotated[
        Path | None, Option(help="Another labeler's CSV for the references.")
    ] = None
    generated_labels: Annotated[
        list[Path] | None, Option(help="Its CSV for the generated reports, once for each system.")
    ] = None
    labeler: Annotated[str, Option(help="Its name, for the signature.")] = _DEFAULT.labeler
    form: Annotated[str, Option("--format", help=f"One of {', '.join(FORMATS)}.")] = "table"
    json: Annotated[bool, Option("--json", help="Short for --format json.")] = False
    html: Annotated[
        Path | None, Option(help="Also write an offline page. It holds report text.")
    ] = None
    per_report: Annotated[Path | None, Option(help="Also write each report's scores as CSV.")] = (
        None
    )
    save_pairs: Annotated[Path | None, Option(help="Also write id,reference,generated as CSV.")] = (
        None
    )

    @property
    def labels(self) -> list[Path]:
        return [path for path in [self.reference_labels, *(self.generated_labels or ())] if path]

    def settings(self) -> Settings:
        """Checks the output options too, so that no scoring is done in vain."""
        from atag.io.atomic import refuse_existing

        check_choice("format", self.form, FORMATS)
        for path in filter(None, (self.html, self.per_report, self.save_pairs)):
            refuse_existing(path)
        return Settings().changed(vars(self))

    def show(self, card: "Scorecard") -> None:
        print(card.render("json" if self.json else self.form))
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
