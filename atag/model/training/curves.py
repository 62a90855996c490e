"""Learning curves: for TensorBoard while a run trains, and as one picture when it has ended."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from atag.io.html import render_page
from atag.model.training.checkpoint import Epoch


def log_epoch(run: Path, phase: str, number: int, epoch: Epoch) -> None:
    """A file for each epoch: one that is run again replaces its record, and none names the host."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import RecordWriter
    from tensorboardX.summary import scalar

    path = run / "tensorboard" / phase / f"events.out.tfevents.{number:05}"
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = RecordWriter(str(path))
    for name, value in _measures(epoch).items():
        event = Event(wall_time=path.stat().st_mtime, step=number, summary=scalar(name, value))
        writer.write(event.SerializeToString())
    writer.close()


def draw_curves(history: Mapping[str, Sequence[Epoch]]) -> str:
    """An SVG with a row of panels for each phase."""
    phases = {phase: [_measures(epoch) for epoch in epochs] for phase, epochs in history.items()}
    rows = {
        phase: {name: [epoch[name] for epoch in epochs] for name in epochs[0]}
        for phase, epochs in phases.items()
    }
    return render_page(__package__, "curves.svg", rows=rows)


def _measures(epoch: Epoch) -> dict[str, float]:
    score = {} if epoch.score is None else {"validation_score": epoch.score}
    return {"training_loss": epoch.loss, **score}
