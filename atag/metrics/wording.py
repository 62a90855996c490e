"""Whether a run's default wording keeps its word: how true each grade is, and what denials hide."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from atag.certainty import CLAIMS, GRADES, Certainty, with_signs
from atag.metrics.clinical.iu_groups import GROUPS, groups_asserted, groups_present, is_iu
from atag.metrics.clinical.labeler import Labeler, Reports, presence
from atag.metrics.confusion import Confusion
from atag.metrics.measure import Flags, Measure, key_part, shares
from atag.metrics.outputs import RunOutputs


def wording_measures(run: RunOutputs, labeler: Labeler) -> Iterator[Measure]:
    """On the labelled studies, whole drafts, and the labels that are known."""
    run = run.take(np.flatnonzero(run.labelled))
    if not (run.drafts and any(run.drafts) and run.certainties):
        return
    names, known = run.abnormalities.names, run.abnormalities.mask
    truth = run.abnormalities.truth & known
    said = {
        certainty: _having(run.certainties, certainty, names) & known
        for certainty in (*GRADES, "not excluded", "denied")
    }
    normal = np.array([not present for present in run.found])
    yield _denials(names, truth, said.pop("denied"), normal[:, None] & known)
    kinds = {each[0]: each for each in run.lexicon.kinds.values()}
    implied = [with_signs({k for name in own for k in kinds.get(name, ())}) for own in run.found]
    yield _grades(truth, truth | presence([own & {*names} for own in implied], names), said)
    reported = np.any([said[grade] for grade in GRADES], axis=0)
    yield Confusion(names, truth, reported).measure("wording.reported")
    if all(map(is_iu, run.ids)):
        hedged = groups_asserted(labeler.counting("positive"), Reports.of(run.drafts))
        yield Confusion(GROUPS, groups_present(labeler, run.found), hedged).measure(
            "wording.groups"
        )


def _having(
    certainties: Sequence[Mapping[str, Certainty]], wanted: str, names: Sequence[str]
) -> Flags:
    found = [[name for name in names if study.get(name) == wanted] for study in certainties]
    return presence(found, names)


def _grades(truth: Flags, implied: Flags, said: Mapping[str, Flags]) -> Measure:
    """An opacity is `true` of a study with atelectasis, but `exact` only if it is labelled too."""
    counts, details = {}, dict[str, object]({"wording.studies": len(truth)})
    for grade, flags in said.items():
        key = f"wording.grades.{grade.replace(' ', '_')}"
        counts[f"{key}.true"] = (flags & implied).sum(axis=1), flags.sum(axis=1)
        counts[f"{key}.exact"] = (flags & truth).sum(axis=1), flags.sum(axis=1)
        details[f"{key}.findings"] = int(flags.sum())
    details |= {f"wording.grades.{grade}.claimed": list(ends) for grade, ends in CLAIMS.items()}
    return shares(counts, details)


def _denials(names: Sequence[str], truth: Flags, denied: Flags, normal: Flags) -> Measure:
    """Abnormalities that are never denied hide nothing, and are left out."""
    ever = denied.any(axis=0)
    hidden = denied & truth
    counts = {"wording.hidden": (hidden.sum(axis=1), truth[:, ever].sum(axis=1))}
    details = {}
    for at in np.flatnonzero(ever).tolist():
        key = f"wording.denials.{key_part(names[at])}"
        counts[f"{key}.hidden"] = hidden[:, at], truth[:, at]
        counts[f"{key}.in_normal"] = denied[:, at] & normal[:, at], normal[:, at]
        details[f"{key}.cases"] = int(truth[:, at].sum())
        details[f"{key}.cases_denied"] = int(hidden[:, at].sum())
    return shares(counts, details)
