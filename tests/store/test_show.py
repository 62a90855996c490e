import json

import pytest
from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.viewing import show
from atag.kg.export.html import GraphView
from atag.kg.graph import Graph
from tests.store.samples import EFFUSION, GRAPH, ONTOLOGY


def test_a_neighbourhood_by_any_of_its_names(clinic, each_store):
    text = str(show(abnormality="Pleural Effusions"))
    assert text.startswith("pleural effusion: present in 16 training studies, uncertain in 8\n")
    assert "Is a: effusion (RID4872)" in text
    assert "side     left 8, right 8" in text
    assert "atelectasis       16  co-occurrence" in text


def test_unknown_names_are_refused(clinic):
    with pytest.raises(AtagError, match="no abnormality named 'gout'"):
        show("clinic", "gout")
    with pytest.raises(AtagError, match=r"no graph named 'iu'.*clinic"):
        show("iu")


def test_the_commands(clinic, run_command, tmp_path):
    cypher = "MATCH (a:Abnormality {name: $name}) RETURN a.count AS studies, '=1+1' AS cell"
    arguments = ("atag-kg", "query", cypher, "--param", "name=scar")
    assert json.loads(run_command(*arguments, "--json").stdout) == [{"studies": 8, "cell": "=1+1"}]
    assert run_command(*arguments).stdout == "studies,cell\n8,'=1+1\n"

    arguments = ("atag-kg", "show", "--out", tmp_path / "graph.html")
    run_command(*arguments)
    assert "lungs are clear" not in (tmp_path / "graph.html").read_text()
    assert "already exists" in run_command(*arguments, status=1).stderr
    run_command(*arguments, "--overwrite")


def test_the_page_works_offline_and_names_stay_text(page, tmp_path):
    markup = '</script><img src=x onerror="document.title=1"> 100%'
    graph = replace(GRAPH, abnormalities=(*GRAPH.abnormalities, replace(EFFUSION, name=markup)))
    GraphView(graph, ONTOLOGY.concepts).write_html(path := tmp_path / "graph.html")
    page.goto(path.as_uri())
    assert page.locator("svg .node text").all_text_contents() == graph.names

    page.click("svg a[href='#effusion'] circle")
    page.wait_for_selector("text=Fluid in a cavity.")
    assert page.locator("svg .node.side text").text_content() == "left"
    page.fill("input", "onerror")
    page.click("#details a")
    page.wait_for_selector("h2")
    assert page.text_content("h2") == markup

    GraphView(Graph("empty", ()), {}).write_html(empty := tmp_path / "empty.html")
    page.goto(empty.as_uri())
    assert "No abnormality matches" in page.text_content("#details")
    assert (page.errors, page.fetched) == ([], [path.as_uri(), empty.as_uri()])
