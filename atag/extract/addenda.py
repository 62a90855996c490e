"""Addenda that withdraw a finding of the report that they amend."""

from collections.abc import Sequence

from msgspec.structs import replace

from atag.extract.finding import Finding


def _withdraws(denial: Finding, finding: Finding) -> bool:
    """ "No left effusion" leaves a right one, and "no large effusion" a small one."""
    if denial.status != "absent" or denial.concept != finding.concept:
        return False
    sides = {attribute.name for attribute in finding.attributes if attribute.type == "side"}
    return all(
        attribute in finding.attributes or (attribute.type in ("side", "place") and not sides)
        for attribute in denial.attributes
        if attribute.type != "place" or any(a.type == "place" for a in finding.attributes)
    )


def amended(findings: Sequence[Finding], addenda: Sequence[Finding]) -> list[Finding]:
    """The findings, of which those that a finding of an addendum denies are now absent."""
    denials = {
        (denial.concept, denial.attributes): denial
        for denial in addenda
        if denial.status == "absent"
    }
    own = set(map(id, addenda))
    return [
        replace(finding, status="absent", size_mm=None, tip=None, malpositioned=None)
        if id(finding) not in own
        and any(_withdraws(denial, finding) for denial in denials.values())
        else finding
        for finding in findings
    ]
