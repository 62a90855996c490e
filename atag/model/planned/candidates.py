"""Which of the decoder's candidates may stand, and what is written if none may."""

import re
from collections.abc import Iterable

from atag.extract.extractor import Extractor
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import plurals
from atag.model.decoders.tokenizer import is_justified, words
from atag.model.planned.phrasebook import Phrasebook
from atag.model.planned.relations import Relations
from atag.model.planned.report_plan import PlannedFinding
from atag.model.planned.sentence_plan import WORDING, SentencePlan, read_plan, sites_named
from atag.model.planned.style import Style, trigrams_of

USUAL_SHARE = 0.05
_MAY_RECUR = {"the", "of", "is", "are", "in", "and", "or", "no", "normal", ",", "."}
_ACRONYM = re.compile(rf"\b(?:{WORDING['acronyms']})\b", re.IGNORECASE)


class CandidateFilter:
    def __init__(self, style: Style, lexicon: Lexicon, extractor: Extractor) -> None:
        self._trigrams, self._lexicon, self._extractor = style.trigrams, lexicon, extractor
        self._ids = lexicon.ids_by_name()
        self._phrasebook = Phrasebook(Relations(lexicon), extractor)

    def choose(self, plan: SentencePlan, candidates: Iterable[str]) -> str | None:
        """The first sound candidate, or else the phrasebook's. A normal sentence can go."""
        sound = [text for text in candidates if self._reads_well(text, plan)]
        if not plan.asserts:
            sound.sort(key=self._usualness, reverse=True)
        for text in sound:
            if is_justified(text) and read_plan(text, plan.section, self._extractor) == plan:
                return _ACRONYM.sub(lambda found: found[0].upper(), text)
        return self.fallback(plan)

    def fallback(self, plan: SentencePlan) -> str | None:
        findings = [PlannedFinding(name, plan.attributes) for name in plan.asserts]
        word = self._phrasebook.describe if plan.section == "findings" else self._phrasebook.sum_up
        return word(findings) if findings else None

    def _usualness(self, text: str) -> float:
        """Normal sentences are many and alike, so the one with the commonest wording wins."""
        trigrams = sorted(trigrams_of(words(text)[:-1]))
        return sum(self._trigrams[trigram] - USUAL_SHARE for trigram in trigrams)

    def _reads_well(self, text: str, plan: SentencePlan) -> bool:
        said = words(text)
        if said[-2:-1] in (["is"], ["are"]):  # cut short, as in "A catheter is."
            return False
        things = [self._lexicon.terms.get(word, word) for word in said if word not in _MAY_RECUR]
        is_fluent = len(set(things)) == len(things) and self._trigrams.keys() >= trigrams_of(
            said[:-1]
        )
        return is_fluent and not any(self._adds_detail(word, plan) for word in said)

    def _adds_detail(self, word: str, plan: SentencePlan) -> bool:
        """A place or a number that a reader would tie to the finding, unlike the extractor."""
        if not plan.asserts or word in " ".join(plan.asserts + plan.attributes).split():
            return False
        lexicon, (name,) = self._lexicon, plan.asserts
        if word in plurals(name.split()[-1]) and word not in WORDING["uncounted"].split():
            return not {"multiple", "scattered", "bilateral"} & set(plan.attributes)
        if word in WORDING["levels"].split():
            return True
        places = {
            lexicon.concepts[concept].name
            for concept in lexicon.terms.get(word, ())
            if lexicon.attributes.get(concept) in ("side", "place")
        }
        own_sites = {lexicon.site(self._ids[name]), *sites_named(" ".join(plan.attributes))}
        return (
            bool(places)
            and places.isdisjoint(plan.attributes)
            and own_sites.isdisjoint(sites_named(word))
        )
