"""The pointing game: whether a finding's peak lies in the box that a radiologist drew for it."""

from collections.abc import Iterator, Sequence

import numpy as np

from atag.metrics.measure import Floats, Measure, key_part, pooled, ratio, shares
from atag.metrics.outputs import BoxedFinding, Point

_GRID = 64
_ALWAYS_CENTRAL = "cardiomegaly"
"""Any point in the middle hits its box, so it is left out of the totals."""


def pointing_measures(findings: Sequence[BoxedFinding]) -> Iterator[Measure]:
    """For the peak and for a fixed point, in total and for each abnormality."""
    if not findings:
        return
    names = np.array([finding.abnormality for finding in findings])
    _, studies = np.unique([finding.study for finding in findings], return_inverse=True)
    peak = np.array([_hits(finding, finding.peak) for finding in findings])
    fixed = np.array([_hits(finding, finding.fixed) for finding in findings])
    has_fixed = np.array([finding.fixed is not None for finding in findings])

    def by_study(flags: Floats) -> Floats:
        return np.bincount(studies, flags).astype(np.float64)

    counted = names != _ALWAYS_CENTRAL
    parts = {"pointing": counted}
    parts |= {f"pointing.labels.{key_part(name)}": names == name for name in sorted(set(names))}
    counts, details = {}, {}
    for key, chosen in parts.items():
        details[f"{key}.boxes"] = int(chosen.sum())
        for start, hits, among in (
            (key, peak, chosen),
            (f"{key}.fixed", fixed, chosen & has_fixed),
        ):
            for test, passed in zip(("inside", "side"), hits.T, strict=True):
                counts[f"{start}.{test}"] = by_study(passed & among), by_study(among)
    yield shares(counts, details)

    both = counted & has_fixed
    gains = (peak.astype(np.float64) - fixed) * both[:, None]
    yield pooled(
        np.column_stack([*map(by_study, gains.T), by_study(both)]),
        lambda totals: {
            "pointing.gain.inside": ratio(totals[:, 0], totals[:, 2]),
            "pointing.gain.side": ratio(totals[:, 1], totals[:, 2]),
        },
    )


def best_fixed_point(boxes: Sequence[tuple[float, ...]]) -> Point | None:
    """The point that lies in most of the boxes: what pointing scores without the image."""
    if not boxes:
        return None
    centres = (np.arange(_GRID) + 0.5) / _GRID
    left, top, right, bottom = np.transpose(boxes)[..., None]
    across, down = (left <= centres) & (centres <= right), (top <= centres) & (centres <= bottom)
    x, y = divmod(int((across.T.astype(np.intp) @ down).argmax()), _GRID)
    return centres[x].item(), centres[y].item()


def _hits(finding: BoxedFinding, point: Point | None) -> tuple[bool, bool]:
    """Inside one of the finding's boxes, and in the same half of the image as one's centre."""
    if point is None:
        return False, False
    (x, y), (left, top, right, bottom) = point, np.transpose(finding.boxes)
    inside = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    return bool(inside.any()), bool(((left + right < 1) == (x < 0.5)).any())
