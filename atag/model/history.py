"""A run's learning curves: for TensorBoard while it trains, and as one picture at the end."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from atag.io.html import render_page


class Epoch(msgspec.Struct, frozen=True):
    loss: float
    score: float | None
    """On validation; higher is better."""
    seconds: float
    score_name: str = "score"


def best_epoch(epochs: Sequence[Epoch]) -> int:
    """The one whose weights are kept, from 0: the first with the best score, or else the last."""
    scores = {number: e.score for number, e in enumerate(epochs) if e.score is not None}
    return max(scores, key=scores.__getitem__, default=len(epochs) - 1)


def log_to_tensorboard(folder: Path, number: int, epoch: Epoch) -> None:
    from tensorboardX import SummaryWriter

    with SummaryWriter(str(folder), purge_step=number, filename_suffix=".new") as writer:
        writer.add_scalar("training_loss", epoch.loss, number)
        if epoch.score is not None:
            writer.add_scalar("validation_score", epoch.score, number)
    for written in folder.glob("*.new"):  # its own name has the host's, and a run may be shared
        written.replace(folder / f"events.out.tfevents.{number:05}")


def draw_curves(history: Mapping[str, Sequence[Epoch]]) -> str:
    """An SVG with a row for each phase: its loss and its score, with the kept epoch marked."""
    rows = {
        phase: {
            "training loss": [epoch.loss for epoch in epochs],
            f"validation {epochs[0].score_name}": [e.score for e in epochs if e.score is not None],
        }
        for phase, epochs in history.items()
    }
    kept = {phase: best_epoch(epochs) for phase, epochs in history.items()}
    return render_page(__package__, "curves.svg", rows=rows, kept=kept)
