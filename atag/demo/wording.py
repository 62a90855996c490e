"""Reports of synthetic cases, in varied words."""

from random import Random

from atag.demo.cases import Case, Effusion


def report(case: Case, rng: Random) -> tuple[str, str]:
    """Findings and Impression."""
    findings, summary = [], []

    def write(*sentences: str) -> None:
        findings.append(rng.choice(sentences))

    if case.cardiomegaly:
        write("The heart is enlarged", "There is cardiomegaly", "Enlarged cardiac silhouette")
        summary.append("cardiomegaly")
    else:
        write("The heart size is normal", "The heart is not enlarged", "Normal heart size")
    if case.effusion:
        fluid = _effusion(case.effusion)
        if len(case.effusion.sides) == 1:
            write(fluid, f"There is a {fluid}", f"A {fluid} is present")
        else:
            write(fluid, f"There are {fluid}")
        summary.append(fluid)
    else:
        write("No pleural effusion", "There is no pleural effusion", "No pleural fluid is seen")
    if case.nodule:
        place = f"{case.nodule.side} {case.nodule.zone} lobe"
        write(f"There is a nodule in the {place}", f"A {place} nodule is seen", f"{place} nodule")
        summary.append(f"{place} nodule")
    else:
        write("The lungs are clear", "No focal consolidation", "No pulmonary nodule is seen")
    if case.pacemaker:
        write(f"A {case.pacemaker} pacemaker is present", f"{case.pacemaker}-sided pacemaker")
    if case.catheter:
        write(f"There is a {case.catheter} catheter", f"A {case.catheter} catheter is in place")
    if case.scoliosis:
        write("There is scoliosis", "Scoliosis of the thoracic spine")
    if rng.random() < 0.5:
        write("No pneumothorax", "There is no pneumothorax")
    nothing = rng.choice(("No acute disease", "No acute cardiopulmonary abnormality"))
    return _prose(findings), _prose(summary or [nothing])


def _effusion(effusion: Effusion) -> str:
    if len(effusion.sides) == 2:
        return f"{effusion.size} bilateral pleural effusions"
    return f"{effusion.size} {effusion.sides[0]} pleural effusion"


def _prose(sentences: list[str]) -> str:
    return " ".join(f"{sentence.capitalize()}." for sentence in sentences)
