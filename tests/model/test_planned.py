import re

import pytest
import torch

from atag.extract.comparison import compares
from atag.extract.extractor import Extractor
from atag.kg.building.facts import Facts
from atag.kg.building.zhang import zhang_graph
from atag.kg.graph import Abnormality, Attribute, Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.config import DecoderConfig, SearchConfig
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.encoders.graph_index import GraphIndex
from atag.model.encoders.heads import Calibration, best_threshold
from atag.model.planned.candidates import CandidateFilter
from atag.model.planned.document_plan import DocumentPlanner
from atag.model.planned.plan import Planner, Probabilities
from atag.model.planned.relations import Relations
from atag.model.planned.report_plan import PlannedFinding
from atag.model.planned.sentence_plan import SentencePlan
from atag.model.planned.style import learn_style
from atag.model.planned.targets import TargetReader
from atag.model.planned.thresholds import Answers
from atag.model.planned.writer import PlannedWriter

LEXICON = Lexicon.builtin()
READER = TargetReader(LEXICON)
IDS = LEXICON.ids_by_name()
ATTRIBUTES = {
    "cardiomegaly": ["mild"],
    "pleural effusion": ["left", "right", "small", "large"],
    "opacity": ["left", "base"],
    "scar": [],
    "scoliosis": [],
}
GRAPH = Graph(
    "tiny",
    tuple(
        Abnormality(
            name,
            IDS[name],
            10,
            tuple(Attribute(b, IDS[b], LEXICON.attributes[IDS[b]], 10) for b in attributes),
        )
        for name, attributes in ATTRIBUTES.items()
    ),
)
NORMAL = (
    "Heart size is normal. The lungs are clear. No focal consolidation. "
    "No pleural effusion or pneumothorax. No acute bony abnormality.",
    "No acute cardiopulmonary abnormality.",
)
ABNORMAL = ("Mild cardiomegaly. Small left pleural effusion. No pneumothorax.", "Cardiomegaly.")
REPORTS = [list(READER.targets(*report)) for report in [NORMAL] * 4 + [ABNORMAL] * 3]
TAUGHT = [target for report in REPORTS for target in report]
STYLE = learn_style(REPORTS, REPORTS, min_count=1)


def seen(abnormalities, attributes):
    abnormalities, attributes = torch.as_tensor(abnormalities), torch.as_tensor(attributes)
    return Probabilities(torch.ones(len(abnormalities), 2).bool(), abnormalities, attributes)


@pytest.mark.parametrize(
    ("sentence", "learned"),
    [
        ("Stable mild cardiomegaly is again seen.", "mild cardiomegaly is seen"),
        ("There is persistent left basilar opacity.", "there is left basilar opacity"),
        ("Right base opacity, likely atelectasis.", "right base opacity"),
        ("There is a nodule measuring 8 mm.", "there is a nodule"),
        ("No effusions, nodules or masses.", "no effusions , nodules or masses"),
        ("Mild levoscoliosis.", "mild scoliosis"),
        ("The heart size is stable.", None),
        ("No change in the effusion since the prior study.", None),
        ("There is a 12 mm nodule.", None),
        ("There is XXXX opacity.", None),
        ("Pneumothorax discussed by Dr Okafor on Tuesday.", None),
        ("Possible pneumonia.", None),
        ("Recommend CT.", None),
    ],
)
def test_only_what_an_image_can_justify_is_learned(sentence, learned):
    assert [target.text for target in READER.targets(sentence, "")] == [learned] * bool(learned)


def test_a_finding_is_also_learned_with_less_detail():
    (target,) = READER.targets("There is a small opacity in the left base.", "")
    plainer = {other.text: other.plan.attributes for other in READER.plainer(target)}
    assert plainer["there is an opacity"] == ()
    assert plainer["there is an opacity in the base"] == ("base",)


def test_a_doubtful_side_or_size_is_left_out_of_the_plan():
    def planned(left, right, small):
        attributes = [0, 0.5 * left, 0.5 * right, 0.5 * small, 0, 0, 0]
        (plan,) = Planner(GRAPH, LEXICON).plan(seen([[0, 0.5, 0, 0, 0]], [attributes]))
        return plan.findings[0].attributes

    assert planned(0.6, 0.3, 0.55) == ()
    assert planned(0.8, 0.9, 0.7) == ("right", "small")


def test_what_must_not_be_missed_is_suspected_sooner():
    names = ("pneumothorax", "nodule", "atelectasis")
    graph = Graph("tiny", tuple(Abnormality(name, IDS[name], 10) for name in names))
    planner, chances = Planner(graph, LEXICON), torch.rand(4000, 3)
    truth = torch.rand(4000, 3) < chances
    planner.fit_answers(Answers(chances, truth, torch.ones_like(truth)))
    chosen = planner.choose(torch.tensor([[0.12] * 3, [0.08] * 3]), 1.0)
    assert chosen.tolist() == [[True, True, False], [False] * 3]


def test_a_likely_family_is_planned_by_its_likeliest_member_and_sensitivity_moves_the_line():
    planner, probabilities = Planner(GRAPH, LEXICON), torch.tensor([[0.3, 0.0, 0.3, 0.4, 0.1]])

    def planned(sensitivity):
        return [GRAPH.names[at] for at in planner.choose(probabilities, sensitivity)[0].nonzero()]

    assert planned(0.1) == []
    assert planned(1 / 3) == ["scar"]
    assert planned(1) == ["cardiomegaly", "opacity", "scar"]


def test_opposites_are_never_both_planned():
    nodes = (Abnormality(name, IDS[name], 10) for name in ("hyperinflation", "hypoinflation"))
    planner = Planner(Graph("lungs", tuple(nodes)), LEXICON)
    chosen = planner.choose(torch.tensor([[0.9, 0.8], [0.6, 0.7]]), 1.0)
    assert chosen.tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize(
    ("name", "unsaid"),
    [
        ("cardiomegaly", {"cardiomegaly", "heart", "chest"}),
        ("pleural effusion", {"pleural effusion", "chest"}),
        ("scar", {"lung", "consolidation", "chest"}),
        ("fracture", {"bone", "chest"}),
        ("scoliosis", set()),  # "no acute abnormality" leaves room for it
    ],
)
def test_the_normal_sentences_make_way_for_a_finding(name, unsaid):
    def normal(*plan):
        plans = DocumentPlanner(STYLE, Relations(LEXICON)).sentence_plans(plan)
        return {item for plan in plans for item in plan.denies + plan.clears}

    assert normal() - normal(PlannedFinding(name)) == unsaid


@pytest.mark.parametrize(
    ("candidate", "written"),
    [
        ("A nodule is seen.", "A nodule is seen."),
        ("There are nodules.", "There is a nodule."),
        ("There is a left nodule.", "There is a nodule."),
        ("There is a nodule and no effusion.", "There is a nodule."),
        ("A nodule there is.", "There is a nodule."),
    ],
)
def test_a_candidate_stands_only_if_it_reads_well_and_adds_nothing(candidate, written):
    taught = "A nodule is seen. There are nodules. There is a left nodule."
    taught += " There is a nodule and no effusion."
    reports = [list(READER.targets(taught, ""))]
    candidates = CandidateFilter(learn_style(reports, reports, 1), LEXICON, Extractor(LEXICON))
    assert candidates.choose(SentencePlan("findings", ("nodule",)), [candidate]) == written


def test_of_zhangs_nodes_only_those_with_one_meaning_are_planned():
    graph = zhang_graph(Facts.pooled([]), LEXICON)
    planner = Planner(graph, LEXICON)
    plans = planner.plan(seen(torch.eye(20), torch.zeros(20, 0)))
    names = {finding.name for plan in plans for finding in plan.findings}
    assert {"pleural effusion", "pulmonary edema", "scar"} <= names
    assert not names & {"normal", "other finding", "hypoinflation", "scoliosis", ""}


def test_even_an_untrained_decoder_says_its_plan_and_nothing_else():
    torch.manual_seed(0)
    tokenizer = Tokenizer.learn((target.text for target in TAUGHT), min_count=1)
    spec = DecoderSpec(
        DecoderConfig(width=8, heads=1, layers=1), GraphIndex(GRAPH), 1, 8, len(tokenizer)
    )
    writer = PlannedWriter(GRAPH, LEXICON, spec, tokenizer, STYLE, SearchConfig()).eval()
    writer.decoder.allowed_tokens.fill_(1)
    probabilities = torch.rand(200, 5)
    attributes = torch.rand(200, 7) * probabilities[:, spec.layout.pair_owner]

    plans = writer.planner.plan(seen(probabilities, attributes))
    reports = writer.word(plans)

    extractor = Extractor(LEXICON)
    for plan, report in zip(plans, reports, strict=True):
        text = " ".join(sentence for _, sentence in report)
        assert len({sentence for _, sentence in report}) == len(report)
        findings = extractor.findings(text)
        said = {
            (f.abnormality, frozenset(b.name for b in f.attributes) - {"lung"})
            for f in findings
            if f.status != "absent"
        }
        assert text and said == {(p.name, frozenset(p.attributes)) for p in plan.findings}, text
        denied = {f.abnormality for f in findings if f.status == "absent"}
        assert denied.isdisjoint(p.name for p in plan.findings)
        assert not compares(text) and not re.search(r"[\d<]", text)


def test_calibration_undoes_the_weights_and_finds_the_threshold():
    torch.manual_seed(0)
    evidence, log_odds = torch.randn(20_000, 2), torch.tensor([-1.0, -3.0])
    real = (evidence + log_odds).sigmoid()
    truth, calibration = real.bernoulli().bool(), Calibration(2)
    calibration.fit(3 * evidence + 1, truth, log_odds)
    torch.testing.assert_close(calibration(3 * evidence + 1), real, atol=0.03, rtol=0)

    def f1(threshold):
        return 2 * (truth & (real >= threshold)).sum() / (truth.sum() + (real >= threshold).sum())

    assert f1(best_threshold(real, truth)) > max(map(f1, torch.linspace(0.05, 0.9, 18))) - 0.005
