"""From probabilities to calibrated text, which the extractor reads back."""

from itertools import product

import pytest
import torch

from atag.certainty import GRADES
from atag.extract.extractor import Extractor
from atag.kg.graph import Abnormality, Attribute, Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.decoders.writer import Writer
from atag.model.encoders.heads import HeldOut
from atag.model.planned.checking import PlanChecker
from atag.model.planned.composer import Composer
from atag.model.planned.plan import Planner, Probabilities
from atag.model.planned.relations import RELATIONS, SERIOUS, Relations
from atag.model.planned.report_plan import PlannedFinding, ReportPlan
from atag.model.sensitivity import STEPS

LEXICON = Lexicon.builtin()
IDS = LEXICON.ids_by_name(LEXICON.abnormalities)
EXTRACTOR = Extractor(LEXICON)
COMPOSER = Composer(Relations(LEXICON), EXTRACTOR)
CHECKER = PlanChecker(Relations(LEXICON), EXTRACTOR)
NAMES = [
    *SERIOUS,
    *("opacity", "airspace disease", "atelectasis", "scar", "costophrenic angle blunting"),
    *("hyperinflation", "emphysema", "degenerative change", "osteophyte", "catheter"),
]
GRAPH = Graph("tiny", tuple(Abnormality(name, IDS[name], 10) for name in NAMES))
BOTH, FRONTAL, LATERAL = (True, True), (True, False), (False, True)


def planner(deniable=("pleural effusion", "cardiomegaly")):
    made = Planner(GRAPH, LEXICON)
    for thresholds, limit in ((made.both_views, 0.05), (made.frontal_only, 0.02)):
        thresholds.denied_below[[NAMES.index(name) for name in deniable]] = limit
    made.both_views.stated_from.fill_(0.8)
    return made


def plan(likely, views=BOTH, sensitivity=1.0, by=None, **location):
    probabilities = torch.tensor([[likely.get(name, 0.001) for name in NAMES]])
    where = {kind: torch.tensor(p).expand(1, len(NAMES), 3) for kind, p in location.items()}
    seen = Probabilities(torch.tensor([views]), probabilities, torch.zeros(1, 0), **where)
    return (by or planner()).plan(seen, sensitivity)[0]


def text(planned, offered=(), section=None):
    statements = COMPOSER.compose(planned, offered)
    return " ".join(s.text for s in statements if section in (None, s.section))


@pytest.mark.parametrize(
    ("probability", "said"),
    [
        (0.95, "There is a pleural effusion."),
        (0.6, "There is probably a pleural effusion."),
        (0.3, "There may be a pleural effusion."),
        (0.1, "Not excluded: pleural effusion."),
        (0.01, "There is no pleural effusion."),
    ],
)
def test_wording_follows_probability(probability, said):
    assert said in text(plan({"pleural effusion": probability}))


def test_what_has_no_threshold_is_not_assessed_whatever_the_decoder_offers():
    routine = [
        ("findings", "Heart size is normal."),
        ("findings", "The lungs are clear."),
        ("findings", "No pleural effusion or pneumothorax."),
        ("findings", "No focal airspace disease."),
        ("findings", "No acute bony abnormality."),
        ("findings", "There is a large nodule."),
        ("impression", "No acute cardiopulmonary abnormality."),
        ("impression", "Normal chest."),
    ]
    assert text(plan({}), routine) == (
        "Heart size is normal. There is no pleural effusion. Negative for pleural effusion or "
        "cardiomegaly. Not assessed: pneumothorax, pulmonary edema, pneumonia, consolidation, "
        "mass, nodule, fracture."
    )
    unmeasured = text(plan({}, by=Planner(GRAPH, LEXICON)), routine)
    assert unmeasured.startswith("The model reports nothing, and rules nothing out. Not assessed:")
    assert not EXTRACTOR.findings(unmeasured)


def test_a_model_that_can_rule_everything_out_may_say_so():
    offered = [("findings", "The lungs are clear."), ("impression", "No acute disease.")]
    normal = text(plan({}, by=planner(NAMES)), offered)
    assert "The lungs are clear." in normal and normal.endswith("No acute disease.")
    assert "clear" not in text(plan({"hyperinflation": 0.3}, by=planner(NAMES)), offered)
    assert "acute" not in text(plan({"nodule": 0.1}, by=planner(NAMES)), offered)


def test_thresholds_go_by_the_views():
    likely = {"pleural effusion": 0.03, "cardiomegaly": 0.95}
    assert plan(likely).ruled_out == ("pleural effusion",)
    assert plan(likely, FRONTAL).certainties["pleural effusion"] == "not excluded"
    assert plan(likely, FRONTAL).certainties["cardiomegaly"] == "probable"
    lateral = text(plan(likely, LATERAL))
    assert lateral.startswith("Lateral view only. The heart is probably enlarged.")
    assert "pleural effusion" in lateral.partition("Not assessed:")[2]


def test_nothing_is_denied_beside_its_own_sign():
    likely = {"costophrenic angle blunting": 0.3}
    for sensitivity in STEPS.values():
        assert "pleural effusion" in plan(likely, sensitivity=sensitivity).not_excluded


def test_one_process_is_said_once_and_the_impression_ranks():
    likely = {"opacity": 0.45, "airspace disease": 0.26, "atelectasis": 0.4, "osteophyte": 0.3}
    likely |= {"degenerative change": 0.6, "pneumothorax": 0.3, "cardiomegaly": 0.1}
    planned = plan(likely, sides=[0.9, 0.1, 0.0], zones=[0.4, 0.3, 0.3])
    assert text(planned, section="findings") == (
        "There may be a left lung opacity, which could reflect atelectasis. A left pneumothorax "
        "may be present. There is no pleural effusion. There are probably degenerative changes."
    )
    assert text(planned, section="impression").startswith(
        "Possible left pneumothorax. Possible left atelectasis. Not excluded: cardiomegaly."
    )


def test_a_side_and_zone_are_given_only_where_they_are_sure_and_make_sense():
    likely = {"nodule": 0.9, "cardiomegaly": 0.9}
    sure = text(plan(likely, sides=[0.1, 0.9, 0.0], zones=[0.8, 0.1, 0.1]), section="findings")
    assert sure.startswith("The heart is enlarged. There is a right upper zone nodule.")
    assert "There is a nodule." in text(plan(likely, sides=[0.5, 0.5, 0.0], zones=[0.4, 0.3, 0.3]))


def test_any_draft_keeps_to_its_plan_repeats_nothing_and_denies_no_more_at_any_step():
    torch.manual_seed(0)
    studies, model = 150, planner(NAMES[:14])
    seen = Probabilities(
        torch.tensor([BOTH, FRONTAL, LATERAL] * (studies // 3)),
        torch.rand(studies, len(NAMES)) ** torch.randint(2, 40, (studies, 1)),
        torch.zeros(studies, 0),
        *(4 * torch.randn(2, studies, len(NAMES), 3)).softmax(-1),
    )
    balanced = model.plan(seen)
    for sensitivity in STEPS.values():
        for planned, usual in zip(model.plan(seen, sensitivity), balanced, strict=True):
            sentences = [statement.text for statement in COMPOSER.compose(planned)]
            assert len(set(sentences)) == len(sentences)
            assert CHECKER.check(" ".join(sentences), planned) == [], sentences
            assert set(planned.ruled_out) <= set(usual.ruled_out)
            assert {*planned.certainties, *planned.ruled_out} >= set(SERIOUS)


def test_every_finding_of_the_lexicon_reads_back_at_every_grade():
    misread = []
    for name, grade in product(IDS, GRADES):
        planned = ReportPlan((PlannedFinding(name, (), grade),))
        if CHECKER.check(written := text(planned), planned):
            misread.append(written)
    assert not misread


def test_the_relations_name_only_what_the_lexicon_has():
    lists = [SERIOUS, RELATIONS["sided"], RELATIONS["causes"], *RELATIONS["same_process"]]
    lists += [
        *RELATIONS["opposites"],
        *RELATIONS["causes"].values(),
        *RELATIONS["covers"].values(),
    ]
    assert {name for names in lists for name in names} <= set(IDS)


@pytest.mark.parametrize(
    ("written", "problems"),
    [
        ("Likely left pleural effusion. Normal heart size. Pneumothorax was not assessed.", []),
        ("- Possible left effusion\n- No cardiomegaly\nNot assessed: pneumothorax.", []),
        ("Left effusion. Not assessed: pneumothorax.", ["overstated"]),
        ("Probable right effusion. Not assessed: pneumothorax.", ["added detail"]),
        ("Probable 3 cm left effusion. Not assessed: pneumothorax.", ["added detail"]),
        ("Probable left effusion. No pneumothorax.", ["unsafe denial", "omitted"]),
        ("Probable effusion. A nodule. Not assessed: pneumothorax.", ["invented"]),
        ("Probable effusion, as on the prior study. Not assessed: pneumothorax.", ["comparison"]),
        ("Not assessed: pneumothorax.", ["omitted"]),
    ],
)
def test_text_from_elsewhere_is_held_to_its_plan(written, problems):
    finding = PlannedFinding("pleural effusion", ("left",), "probable")
    planned = ReportPlan((finding,), ruled_out=("cardiomegaly",), not_assessed=("pneumothorax",))
    assert [problem.kind for problem in CHECKER.check(written, planned)] == problems


@pytest.mark.parametrize(
    "reassurance",
    [
        "The lungs are clear.",
        "Lungs: unremarkable",
        "No acute cardiopulmonary process.",
        "Nothing acute.",
        "Otherwise normal.",
        "Negative chest.",
        "The heart is enlarged, but the lungs are well aerated.",
        "No evidence of active disease.",
    ],
)
def test_a_reassurance_denies_all_that_it_covers(reassurance):
    planned = ReportPlan((PlannedFinding("cardiomegaly"),))
    problems = CHECKER.check(reassurance, planned)
    assert "pneumonia" in {p.abnormality for p in problems if p.kind == "unsafe denial"}


def test_each_cause_of_a_sign_keeps_its_own_grade():
    planned = plan({"opacity": 0.9, "pneumonia": 0.6, "atelectasis": 0.3})
    written = text(planned)
    assert "opacity, probably reflecting pneumonia, or possibly atelectasis." in written
    assert CHECKER.check(written, planned) == []


@pytest.mark.parametrize("views", [BOTH, FRONTAL])
def test_thresholds_are_fitted_only_for_the_views_that_held_out_studies_have(views):
    torch.manual_seed(0)
    truth = torch.rand(600, len(NAMES)) < 0.2
    probabilities = (torch.randn(truth.shape) + 5 * truth - 4).sigmoid()
    fields = dict.fromkeys(HeldOut._fields) | {
        "abnormalities": probabilities,
        "frontal_only": probabilities,
        "views": torch.tensor([views] * 600),
        "truth": truth,
        "known": torch.ones_like(truth),
        "has_report": torch.zeros(600).bool(),
        "datasets": ["ward"] * 600,
    }
    fitted = Planner(GRAPH, LEXICON)
    fitted.fit(HeldOut(**fields))

    def said(probability, views):
        return text(plan({"pneumothorax": probability}, views, by=fitted))

    flat_or_not = "There is probably a" if views == BOTH else "There is a"
    assert f"{flat_or_not} pneumothorax." in said(0.99, FRONTAL)
    enlarged = plan({"cardiomegaly": 0.99}, FRONTAL, by=fitted).findings[0]
    assert enlarged.certainty == ("possible" if views == BOTH else "stated")
    assert "There may be a pneumothorax." in said(0.99, LATERAL)
    assert "There is no pneumothorax" in said(0.001, FRONTAL)
    assert ("There is no pneumothorax" in said(0.001, BOTH)) == (views == BOTH)


def test_a_free_decoders_routine_denials_stand_only_in_the_plain_wording():
    class Routine(Writer):
        def write_plain(self, seen, plans):
            return [[("findings", "No pneumothorax."), ("impression", "Normal chest.")]]

    writer, effusion = Routine(GRAPH, LEXICON), NAMES.index("pleural effusion")
    probabilities = torch.full((1, len(NAMES)), 0.001).index_fill(1, torch.tensor(effusion), 0.99)
    seen = Probabilities(torch.tensor([BOTH]), probabilities, torch.zeros(1, 0))

    plain, calibrated = writer.write(seen, wording="plain"), writer.write(seen)

    assert plain.certainties == [{"pneumothorax": "denied"}]
    assert calibrated.certainties[0]["pneumothorax"] == "not assessed"
    assert [(s.certainty, s.asserts, s.denies) for s in calibrated.sentences[0]] == [
        ("probable", (effusion,), ()),
        ("probable", (effusion,), ()),
        ("not assessed", (), ()),
    ]


def test_findings_in_one_place_name_it_once():
    spine = ("thoracic spine",)
    both = [PlannedFinding(name, spine, "possible") for name in ("scoliosis", "spondylosis")]
    assert text(ReportPlan(tuple(both)), section="findings").count("thoracic spine") == 1


@pytest.mark.parametrize(
    ("name", "attribute", "views", "kept"),
    [
        ("pleural effusion", "lower", BOTH, False),
        ("cardiomegaly", "borderline", BOTH, False),
        ("opacity", "lingula", FRONTAL, False),
        ("opacity", "lingula", BOTH, True),
    ],
)
def test_an_attribute_that_makes_no_sense_is_left_out(name, attribute, views, kept):
    concept = LEXICON.ids_by_name(LEXICON.attributes)[attribute]
    attributes = (Attribute(attribute, concept, LEXICON.attributes[concept], 10),)
    one = Planner(Graph("one", (Abnormality(name, IDS[name], 10, attributes),)), LEXICON)
    (planned,) = one.plan(Probabilities(torch.tensor([views]), *torch.full((2, 1, 1), 0.9)))
    assert planned.findings[0].attributes == (attribute,) * kept
