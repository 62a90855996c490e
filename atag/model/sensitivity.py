"""The user's choice between missing findings and reporting false ones."""

from typing import Literal

from atag.errors import AtagError

Sensitivity = Literal["very-specific", "specific", "balanced", "sensitive", "very-sensitive"]
STEPS: dict[Sensitivity, float] = {
    "very-specific": 0.25,
    "specific": 0.5,
    "balanced": 1.0,
    "sensitive": 2.0,
    "very-sensitive": 4.0,
}
"""What each step divides the odds by at which a finding is reported."""


def step_named(name: str) -> Sensitivity:
    for step in STEPS:
        if step == name:
            return step
    raise AtagError(f"The sensitivity is one of: {', '.join(STEPS)}.")
