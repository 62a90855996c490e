"""How the training reports are laid out. It holds the lexicon's names, and no sentence."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct, field

from atag.model.planned.sentence_plan import SentencePlan
from atag.model.planned.targets import Target

ROUTINE_SHARE = 0.2
"""A site or a denial is routine if this share of the reports have it."""
MIN_ROUTINE_COUNT = 3


class Style(Struct, frozen=True):
    terms: list[str] = []
    """Those of every plan in training."""
    routine: list[tuple[SentencePlan, float]] = []
    """The plans of normal sentences, commonest first, each with its usual place in its section."""
    places: dict[str, float] = {}
    """Where in the Findings each abnormality usually stands, from 0 to 1."""
    summed_up: list[str] = []
    """The abnormalities that most Impressions repeat."""
    has_impression: bool = True
    trigrams: dict[str, float] = field(default_factory=dict, name="triples")
    """The share of reports with each run of three words. What only one has may be a slip."""


def trigrams_of(words: Sequence[str]) -> set[str]:
    marked = ["^", *words, "$"]
    return {" ".join(marked[at : at + 3]) for at in range(len(words))}


def learn_style(
    reports: Sequence[Sequence[Target]], taught: Sequence[Sequence[Target]], min_count: int
) -> Style:
    """`taught` has each report's sentences with their plainer forms."""
    trigrams = Counter[str]()
    for report in taught:
        trigrams.update(
            {trigram for target in report for trigram in trigrams_of(target.text.split())}
        )
    places: dict[SentencePlan | str, list[float]] = defaultdict(list)
    mentioned, asserted, summed_up = Counter[tuple[str, str]](), Counter[str](), Counter[str]()
    with_impression = 0
    for report in reports:
        for plan, _, place in report:
            places[plan].append(place)
            for name in plan.asserts if plan.section == "findings" else ():
                places[name].append(place)
        plans = [target.plan for target in report]
        mentioned.update({(b.section, item) for b in plans for item in b.denies + b.clears})
        if impression := [plan for plan in plans if plan.section == "impression"]:
            with_impression += 1
            asserted.update({name for plan in plans for name in plan.asserts})
            summed_up.update({name for plan in impression for name in plan.asserts})

    def is_routine(plan: SentencePlan) -> bool:
        counts = (mentioned[plan.section, item] for item in plan.denies + plan.clears)
        usual = not plan.asserts and min(counts) >= ROUTINE_SHARE * len(reports)
        return usual and len(places[plan]) >= MIN_ROUTINE_COUNT

    seen = sorted(
        (b for b in places if isinstance(b, SentencePlan)), key=lambda b: (-len(places[b]), b)
    )
    return Style(
        terms=sorted({term for report in taught for t in report for term in t.plan.terms}),
        routine=[(plan, fmean(places[plan])) for plan in seen if is_routine(plan)],
        places={name: fmean(at) for name, at in places.items() if isinstance(name, str)},
        summed_up=sorted(name for name in asserted if 2 * summed_up[name] >= asserted[name]),
        trigrams={
            t: round(n / len(taught), 4)
            for t, n in sorted(trigrams.items())
            if n >= min(min_count, 2)
        },
        has_impression=with_impression >= ROUTINE_SHARE * len(reports),
    )
