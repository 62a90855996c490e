"""The table of docs/speed.md."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.speed.cost import Cost

HEAD = """\
| Work | Input | CPU s | Clock s | Peak MiB | Python call, CPU s | CPU time against |
|---|---|--:|--:|--:|--:|---|"""


@dataclass(frozen=True, slots=True)
class Row:
    work: str
    input: str
    cost: Cost
    call: float | None
    beside: Mapping[str, float]
    """The CPU seconds of each peer or floor."""
    servers: Cost | None = None

    def __str__(self) -> str:
        costs = [self.cost, *filter(None, [self.servers])]
        spent = sum(cost.cpu for cost in costs)
        cells = (
            self.work,
            self.input,
            " + ".join(_figure(cost.cpu) for cost in costs),
            _figure(self.cost.clock),
            " + ".join(f"{cost.memory / 2**20:,.0f}" for cost in costs),
            "" if self.call is None else _figure(self.call),
            "; ".join(
                f"{_figure(spent / seconds)} × {name} ({_figure(seconds)} s)"
                for name, seconds in self.beside.items()
            ),
        )
        return f"| {' | '.join(cells)} |"


def _figure(value: float) -> str:
    return f"{value:,.{2 if value < 1 else 1 if value < 20 else 0}f}"
