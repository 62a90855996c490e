"""Compiling a table as a paper would."""

import subprocess

from tests.stores import need

_PAPER = r"""\documentclass{article}\usepackage{booktabs}
\begin{document}\begin{table}\centering\caption{Scores}\input{table}\end{table}\end{document}"""


def compile_table(table, folder):
    need("pdflatex", "compiling a table")
    (folder / "table.tex").write_text(table, encoding="utf-8")
    (folder / "paper.tex").write_text(_PAPER)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    assert (folder / "paper.pdf").stat().st_size
