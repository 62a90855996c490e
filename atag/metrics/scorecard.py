"""What scoring returns: the results, and every way to print, tabulate and save them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from atag.io.atomic import atomic_path
from atag.metrics.report import formats
from atag.metrics.results import Results
from atag.metrics.settings import listed

if TYPE_CHECKING:
    import polars as pl


class Scorecard(Results):
    """Scores with their intervals, controls and signature. It never displays report text.

    >>> from atag.evaluation import score
    >>> card = score(references=["Small left effusion."], generated=["Left effusion."])
    >>> card["ce.13.micro.f1"]
    1.0
    """

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return formats.html_tables(self)

    def render(self, form: str = "table", columns: Sequence[str] = ()) -> str:
        """The scores as `table` (for a terminal), `json`, `markdown` or `latex`.

        With `columns`, which are keys such as `bleu_4`, it is one table with a row for each
        system. LaTeX is always that table, by default with the usual columns.
        """
        return formats.render(self, form, listed(columns))

    def to_frame(self, *, per_report: bool = False) -> "pl.DataFrame":
        """A Polars frame with a row for each system and score, or for each system and report.

        `difference` and `p` are against the first system. Null means undefined.
        """
        import polars as pl

        header, rows = formats.report_rows(self) if per_report else formats.score_rows(self)
        texts = ("id", "system", "score")
        schema = {name: pl.String if name in texts else pl.Float64 for name in header}
        return pl.DataFrame(list(rows), schema, orient="row")

    def save(
        self,
        *,
        html: Path | str | None = None,
        per_report: Path | str | None = None,
        pairs: Path | str | None = None,
    ) -> None:
        """Write new files, which only their owner can read. The page and the pairs hold text."""
        for path, write in (
            (html, formats.write_page),
            (per_report, formats.write_per_report),
            (pairs, formats.write_pairs),
        ):
            if path:
                with (
                    atomic_path(Path(path).expanduser()) as draft,
                    draft.open("w", encoding="utf-8", newline="") as stream,
                ):
                    write(self, stream)
