import csv
from collections import Counter

import pytest

from atag.extract.annotations import annotated_findings
from atag.kg.ontology.lexicon import Lexicon


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("Pleural Effusion/left/small", "Small left pleural effusion."),
        ("Lung/hypoinflation", "Low lung volumes."),
        ("Aorta, Thoracic/tortuous/mild", "The thoracic aorta is mildly tortuous."),
        ("Spine/degenerative", "Degenerative changes of the spine."),
        ("Costophrenic Angle/right/blunted", "The right costophrenic angle is blunted."),
        ("Calcified Granuloma/lung/upper lobe/right", "Calcified RUL granuloma."),
        ("Cardiac Shadow/enlarged/mild", "Mild cardiomegaly."),
        ("Fractures, Bone/ribs/healed", "Healed rib fractures."),
        ("Opacity/lung/base/bilateral", "Bibasilar opacities."),
        (" Subcutaneous  Emphysema/right ", "Right subcutaneous air."),
    ],
)
def test_a_code_and_its_sentence_give_the_same_concepts(code, text, extractor):
    (coded,), (written,) = annotated_findings([code], extractor.lexicon), extractor.findings(text)
    assert (coded.concept, set(coded.attributes)) == (written.concept, set(written.attributes))


def test_spans_index_the_joined_codes():
    codes = ["normal", "Nodule/lung", "No Indexing", "Cardiomegaly"]
    findings = annotated_findings(codes, Lexicon.builtin())
    assert ["\n".join(codes)[f.start : f.end] for f in findings] == ["Nodule/lung", "Cardiomegaly"]


def test_nearly_every_code_of_iu_is_read(real_data):
    with (real_data / "iu-other-layouts/indiana_reports.csv").open() as stream:
        codes = [code for row in csv.DictReader(stream) for code in row["MeSH"].split(";")]
    codes = [code for code in codes if not code.startswith(("normal", "No Indexing", "Technical"))]
    counts = Counter(f.abnormality for f in annotated_findings(codes, Lexicon.builtin()))
    assert counts.total() > 0.99 * len(codes)
    assert sum(count >= 20 for count in counts.values()) >= 30
