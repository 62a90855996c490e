"""What one report is to say, before any words are chosen."""

from msgspec import Struct

from atag.certainty import Certainty, Grade


class PlannedFinding(Struct, frozen=True):
    name: str
    attributes: tuple[str, ...] = ()
    certainty: Grade = "stated"
    probability: float = 1.0
    explains: str | None = None
    """Another planned finding that this may be the cause of, as pneumonia of an opacity."""


class ReportPlan(Struct, frozen=True):
    findings: tuple[PlannedFinding, ...] = ()
    """The likeliest first."""
    ruled_out: tuple[str, ...] = ()
    """All that the report may deny. It need not name them all."""
    not_excluded: tuple[str, ...] = ()
    """Serious findings that the model neither suspects nor can deny in this study."""
    not_assessed: tuple[str, ...] = ()
    """Serious findings that the model cannot judge in any study with these views."""
    lateral_only: bool = False

    @property
    def certainties(self) -> dict[str, Certainty]:
        """Of all that the report must name."""
        named: dict[str, Certainty] = {f.name: f.certainty for f in self.findings}
        named |= dict.fromkeys(self.not_excluded, "not excluded")
        return named | dict.fromkeys(self.not_assessed, "not assessed")
