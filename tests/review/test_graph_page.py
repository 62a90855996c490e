from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from PIL import Image

from atag.etl.synonyms import synonyms
from atag.kg.building.facts import Facts
from atag.kg.building.zhang import zhang_graph
from atag.kg.export.html import GraphView
from atag.kg.graph import Abnormality, Edge, Graph
from atag.kg.ontology.concept import Concept, Ontology
from atag.kg.ontology.lexicon import Lexicon
from tests.review.layout import boxes, each_width, fits_the_window, open_at, overlapping

LEXICON = Lexicon.builtin()
IDS = LEXICON.ids_by_name(LEXICON.abnormalities)
NAMES = list(dict.fromkeys(["pleural effusion", "cardiomegaly", "pulmonary edema", *IDS]))[:45]
GRAPH = Graph(
    "ward",
    tuple(Abnormality(name, IDS[name], 104 // rank) for rank, name in enumerate(NAMES, 1)),
    tuple(Edge(NAMES[i // 3], NAMES[i], ("co-occurrence",), 2) for i in range(1, len(NAMES))),
)


@pytest.fixture
def address(tmp_path):
    GraphView(GRAPH, LEXICON.concepts, None, synonyms(LEXICON)).write_html(tmp_path / "graph.html")
    return (tmp_path / "graph.html").as_uri()


@each_width
def test_every_label_can_be_read_and_the_legend_says_what_is_counted(page, address, width):
    open_at(page, address, width)
    labels = boxes(page, ".node text[visibility=visible]")
    assert len(labels) == len(NAMES) and not overlapping(labels)
    assert all(box["height"] >= 12 and 0 <= box["left"] < box["right"] <= width for box in labels)
    assert fits_the_window(page)
    legend = page.text_content(".legend")
    assert "Size: training studies" in legend and "Width" in legend

    page.fill("input", "effusion")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Present in 104 training studies")
    assert not page.errors


def test_counts_of_all_splits_say_so():
    assert "Counts are of studies of all splits" in str(
        GraphView(replace(GRAPH, all_splits=True), {})
    )


def test_search_knows_synonyms_and_leaves_the_open_node(page, address):
    open_at(page, f"{address}#pleural%20effusion", 1280)
    for typed, meant in (
        ("Enlarged heart", "cardiomegaly"),
        ("pulmonary oedema", "pulmonary edema"),
    ):
        page.fill("input", typed)
        assert page.locator("#details a").all_text_contents() == [meant]
        assert page.locator(".node").count() == len(NAMES)
        assert page.locator(".node:not(.faint) text").all_text_contents() == [meant]
        page.keyboard.press("Enter")
        page.wait_for_selector(f"h2:text-is('{meant}')")
        assert page.input_value("input") == ""


def test_dragging_moves_a_node_and_clicking_opens_it(page, address):
    open_at(page, address, 1280)
    circle = "a[href='#cardiomegaly'] circle"
    [before] = boxes(page, circle)
    page.hover(circle)
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 60, before["y"] + 40, steps=4)
    page.mouse.up()
    assert boxes(page, circle)[0]["x"] == pytest.approx(before["x"] + 60, abs=2)
    assert page.url == address
    page.mouse.down()
    page.mouse.up()
    page.wait_for_selector("h2:text-is('cardiomegaly')")


def test_the_picture_is_saved_with_its_style_and_legend(page, address, tmp_path):
    open_at(page, address, 1280)
    for kind in ("svg", "png"):
        with page.expect_download() as download:
            page.click(f"#save-{kind}")
        download.value.save_as(tmp_path / download.value.suggested_filename)
    picture = ElementTree.parse(tmp_path / "ward.svg")
    assert {*NAMES, "Size: training studies"} <= {
        text.text for text in picture.findall(".//{*}text")
    }
    assert "fill: rgb(47, 111, 181)" in picture.find(".//{*}circle").get("style")
    colours = Image.open(tmp_path / "ward.png").convert("RGB").getcolors(1 << 20)
    assert (47, 111, 181) in {colour for _, colour in colours}


def test_radlex_adds_nothing_from_outside_the_chest_to_zhangs_nodes():
    strays = {"Alzheimer disease": "degenerative change", "chiari malformation": "hernia"}
    added = {
        f"RID9000{number}": Concept(f"RID9000{number}", name, (IDS[parent],))
        for number, (name, parent) in enumerate(strays.items())
    }
    wide = LEXICON.widened(Ontology("", LEXICON.concepts | added))
    homes = {
        name: node.name
        for node in zhang_graph(Facts.pooled([]), wide).abnormalities
        for name in node.includes
    }
    assert [homes[name] for name in strays] == ["other finding"] * 2
    assert (homes["hiatal hernia"], homes["osteophyte"]) == ("hernia", "scoliosis")
