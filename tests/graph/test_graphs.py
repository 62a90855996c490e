import json
import math

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.comparison import diff_graphs, graph_stats
from atag.etl.graphs import load_graph
from atag.kg.building.edges import above_chance
from atag.kg.graph import Node
from atag.kg.ontology.lexicon import Lexicon
from tests.graph.corpus import counts, edges


def test_nodes_count_the_training_studies_that_have_them_present(ward):
    graph = load_graph("ward")
    assert counts(graph) == {
        "pleural effusion": 10,
        "pleural effusion/left": 6,
        "pleural effusion/small": 6,
        "pleural effusion/large": 4,
        "pleural effusion/right": 4,
        "cardiomegaly": 7,
        "atelectasis": 6,
        "atelectasis/base": 6,
        "nodule": 3,
    }
    assert graph.names == ["pleural effusion", "cardiomegaly", "atelectasis", "nodule"]
    assert graph.abnormalities[0].uncertain == 3


def test_edges_keep_their_reasons_and_counts(ward):
    assert edges(load_graph("ward")) == {
        "atelectasis -- nodule": (("shared anatomy",), 0),
        "atelectasis -- pleural effusion": (("co-occurrence",), 6),
        "pleural effusion/large -- pleural effusion/right": (("co-occurrence",), 4),
        "pleural effusion/large -- pleural effusion/small": (("RadLex parent",), 0),
        "pleural effusion/left -- pleural effusion/right": (("RadLex parent",), 0),
        "pleural effusion/left -- pleural effusion/small": (("co-occurrence",), 6),
    }


@pytest.mark.parametrize(
    ("table", "joined"),
    [
        ((15, 15, 15, 20), True),
        ((25, 50, 50, 100), False),  # independent
        ((5, 50, 50, 100), False),  # they exclude each other
        ((2, 2, 2, 1000), False),  # too few
        ((11_000, 50_000, 40_000, 200_000), False),  # significant, but slight
        ((9, 9, 9, 9), False),  # every study has both
    ],
)
def test_co_occurrence_must_be_above_chance(table, joined):
    assert above_chance(*table) == joined


def test_another_threshold_changes_nothing_stored(ward):
    assert load_graph("ward", min_count=7).names == ["pleural effusion", "cardiomegaly"]
    assert "pneumothorax" in load_graph("ward", min_count=1).names
    assert load_graph("ward", min_count=99).names == []
    assert len(load_graph("ward").names) == 4


def test_all_splits_counts_the_test_studies_too(ward):
    build("ward", all_splits=True)
    graph = load_graph("ward")
    assert graph.all_splits
    assert (counts(graph)["fracture"], counts(graph)["pleural effusion"]) == (5, 15)


def test_shared_has_what_every_dataset_has_and_sums_their_counts(ward_and_clinic):
    assert counts(load_graph("shared")) == {
        "pleural effusion": 14,
        "pleural effusion/left": 10,
        "cardiomegaly": 10,
        "nodule": 6,
    }


def test_missing_graphs_are_explained(ward):
    with pytest.raises(AtagError, match=r"at least two datasets.*only ward"):
        load_graph("shared")
    with pytest.raises(AtagError, match="Choose from ward, zhang"):
        load_graph("wart")


def test_zhangs_graph_has_20_nodes_in_cliques_that_cover_the_lexicon(ward):
    graph = load_graph("zhang")
    assert len(graph.names) == 20
    assert len(graph.edges) == math.comb(7, 2) + math.comb(3, 2) + 1 + 1
    found = counts(graph)
    assert (found["normal"], found["effusion"], found["lesion"]) == (20, 10, 5)
    assert "hydropneumothorax" in graph.includes[Node("pneumothorax")]
    assert "pacemaker" in graph.includes[Node("medical device")]
    covered = [name for a in graph.abnormalities for name in (a.name, *a.includes)]
    lexicon = Lexicon.builtin()
    assert all(covered.count(name) == 1 for name in lexicon.ids_by_name(lexicon.abnormalities))


def test_stats_are_the_columns_of_table_1(ward, run_command):
    result = run_command("atag-kg", "stats", "--min-count", 3, "--min-count", 5, "--json")
    at_3, at_5 = json.loads(result.stdout)
    assert (at_3["abnormalities"], at_3["attributes"], at_5["attributes"]) == (4, 5, 3)
    [row] = graph_stats()
    assert row.cells()["Max. / Min. / Avg. / Std. per Abn."] == "4 / 0 / 1.2 / 1.6"


def test_diff_names_what_is_lost_gained_and_recounted(ward_and_clinic):
    assert list(diff_graphs("ward", "clinic").lines())[:4] == [
        "- abnormality atelectasis (6)",
        "~ abnormality cardiomegaly: count 7 -> 3",
        "+ abnormality emphysema (3)",
        "~ abnormality pleural effusion: count 10 -> 4",
    ]
    assert diff_graphs("ward", "ward").changes == []


def test_the_iu_graph(real_data):
    build("iu", real_data / "iu", min_count=10)
    graph = load_graph("iu")
    assert len(graph.names) >= 30
    assert {("pleural effusion", "left"), ("pleural effusion", "right")} <= set(graph.pairs)
    assert "co-occurrence" in edges(graph)["cardiomegaly -- pulmonary congestion"][0]
