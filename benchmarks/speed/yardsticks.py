"""The peers and floors, as whole programs."""

from atag.kg.ontology.lexicon import Lexicon
from benchmarks.speed.bench import Bench
from benchmarks.speed.cost import measure, python
from benchmarks.speed.inputs import HUNDREDTH

FETCH_FINDINGS = """
import sqlite3
sqlite3.connect("atag-workspace/catalogue.sqlite").execute('''
    SELECT study, abnormality, name, status FROM findings LEFT JOIN attributes USING (study, number)
    WHERE status != 'absent' ''').fetchall()
"""

PARSE_OWL = """
import gzip, sys, owlready2
owlready2.get_ontology("http://radlex.org/").load(only_local=True, fileobj=gzip.open(sys.argv[1]))
"""

PYCOCOEVALCAP = """
import csv, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
rows = list(csv.DictReader(open(sys.argv[1])))
sides = [{row["id"]: [row[side]] for row in rows} for side in ("reference", "generated")]
print([kind().compute_score(*sides)[0] for kind in (Bleu, Rouge, Cider)])
"""

# As lean as it gets: the plain sentence splitter, only the rules for negation and doubt, and only
# the text from the Findings or Impression header on. It finds no attributes.
_MEDSPACY = """
import json, sys, time, zipfile
import spacy
from medspacy.context import ConText
from medspacy.target_matcher import TargetRule
archive, *terms = sys.argv[1:]
nlp = spacy.blank("en")
nlp.add_pipe("sentencizer")
nlp.add_pipe("medspacy_target_matcher").add([TargetRule(term, "FINDING") for term in terms])
wanted = ("NEGATED_EXISTENCE", "POSSIBLE_EXISTENCE", "TERMINATE")
rules = [rule for rule in ConText(nlp).rules if rule.category in wanted]
nlp.add_pipe("medspacy_context", config={"rules": None}).add(rules)
def body(text):
    return " ".join(text[text.find("FINDINGS:" if "FINDINGS:" in text else "IMPRESSION:"):].split())
started = time.process_time()
with zipfile.ZipFile(archive) as reports:
    texts = ((body(reports.read(name).decode()), name) for name in reports.namelist())
    for document, name in nlp.pipe(texts, as_tuples=True):
        found = [(e.text, e._.is_negated, e._.is_uncertain) for e in document.ents]
        print(json.dumps({"id": name, "findings": found}))
print(time.process_time() - started, file=sys.stderr)
"""
_medspacy_seconds: dict[str, float] = {}


def medspacy(bench: Bench, reports: int) -> dict[str, float]:
    """Timed on the smallest stand-in. For a larger one, all but its start-up is scaled."""
    if not bench.inputs.medspacy:
        bench.note("No comparison with medspaCy: give --medspacy an interpreter that has it.")
        return {}
    if not _medspacy_seconds:
        lexicon = Lexicon.builtin()
        terms = lexicon.ids_by_name(lexicon.abnormalities)
        _, *script = python(_MEDSPACY, bench.inputs.archive(HUNDREDTH), *terms)
        cost = measure([bench.inputs.medspacy, *script], bench.scratch)
        reading = float(cost.last_line)
        _medspacy_seconds.update(start=cost.cpu - reading, each=reading / HUNDREDTH)
    name = "medspaCy" if reports == HUNDREDTH else "medspaCy, scaled"
    return {name: _medspacy_seconds["start"] + reports * _medspacy_seconds["each"]}
