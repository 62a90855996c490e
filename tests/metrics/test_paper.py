"""The one table that goes into a paper."""

import pytest

from atag.errors import AtagError
from atag.evaluation import compare
from tests.metrics.latex import compile_table
from tests.metrics.made_up import run_outputs

ODD = "*[a_b] \\input{x} & 100% é γ"  # noqa: RUF001


@pytest.fixture(scope="module")
def card():
    run = run_outputs()
    return compare({"blind": run.shuffled, ODD: run.generated}, references=run.references)


def test_latex_is_one_booktabs_table_with_the_best_in_bold(card, tmp_path):
    table = card.render(
        "latex", ["bleu_4", "ce.14.micro.precision", "ce.labels.Cardiomegaly.false"]
    )
    assert (table.count(r"\begin{tabular}{lccc}"), table.count(r"\toprule")) == (1, 1)
    blind, seeing = (line for line in table.splitlines() if line.endswith("ex]"))
    assert "textbf" not in blind and seeing.count(r"\textbf") == 3
    assert rf"\textbf{{{card.systems[1].values['bleu_4']:.3f}}}\rlap{{$^{{*}}$}}" in seeing
    compile_table(table, tmp_path)


def test_the_usual_columns_compile(card, tmp_path):
    table = card.render("latex")
    assert "CE-14" in table and "BLEU-4" in table
    compile_table(table, tmp_path)


def test_a_mistyped_column_is_named(card):
    with pytest.raises(AtagError, match=r"Did you mean ce\.14\.micro\.precision"):
        card.render("latex", "ce.14.micro.precison")
