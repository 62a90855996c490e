"""The review page's server, as a client sees it."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.curation import curation_log
from atag.etl.graphs import load_graph
from atag.kg.store import open_store
from atag.review.server import MAX_BODY_BYTES, serving
from atag.review.studies import review_study
from atag.review.views import Views
from tests.graph.corpus import OTHER, build_corpus
from tests.review.corpus import NODULE

REJECTION = {"graph": "ward", "who": "Ann", "verb": "reject", "abnormality": "scar"}


def root_of(link):
    return link.rsplit("/", 2)[0] + "/"


def test_only_the_link_is_answered(link):
    root = root_of(link)
    assert root.startswith("http://127.0.0.1:")
    answer = requests.get(link)
    assert answer.ok and answer.headers["Cache-Control"] == "no-store"
    refused = [
        *(requests.get(root + path) for path in ("", "reports", "guess/reports", "é/terms.csv")),
        requests.get(link[:-2] + "/"),
        requests.post(f"{root}decide", json=REJECTION),
        requests.get(link, headers={"Host": "elsewhere.example"}),
        requests.post(
            f"{link}decide", json=REJECTION, headers={"Origin": "http://elsewhere.example"}
        ),
    ]
    assert {answer.status_code for answer in refused} == {403}
    assert not any("effusion" in answer.text for answer in refused) and not curation_log()


def test_bad_requests_are_refused_with_their_cause(link):
    for path, status, cause in (
        ("nowhere", 404, "no such page"),
        ("queue?at=-1", 422, "not valid"),
        ("queue?graph=nowhere", 422, "no graph named"),
        ("queue?abnormality=gout+foot", 422, "No abnormality is named"),
        ("reports?finding=zorblax", 200, "is not an abnormality"),
        ("study?key=9999", 422, "no such study"),
    ):
        answer = requests.get(link + path)
        assert (answer.status_code, cause in answer.text) == (status, True), path
    for body, status, cause in (
        (REJECTION | {"verb": "delete"}, 400, "verb"),
        (REJECTION | {"who": ""}, 422, "who"),
        (REJECTION | {"abnormality": "pneumothorax"}, 422, "not in the graph"),
        (REJECTION | {"why": "x" * 2000}, 400, "why"),
    ):
        answer = requests.post(f"{link}decide", json=body)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True)
    too_long = {"Content-Length": str(MAX_BODY_BYTES)}
    request = requests.Request("POST", f"{link}decide").prepare()
    request.headers.update(too_long)
    assert requests.Session().send(request).status_code == 413
    assert not curation_log()


def test_curators_at_two_servers_lose_nothing(link):
    names = load_graph("ward").names
    with serving() as other, ThreadPoolExecutor(4) as pool:

        def accept(number, name):
            body = REJECTION | {"verb": "accept", "abnormality": name}
            return requests.post(f"{(link, other)[number % 2]}decide", json=body).status_code

        assert set(pool.map(accept, range(len(names)), names)) == {200}
        assert all("Nothing is waiting" in requests.get(each).text for each in (link, other))
    assert sorted(decision.abnormality for decision in curation_log()) == sorted(names)


def test_every_view_of_pooled_graphs(link, tmp_path):
    build_corpus(tmp_path, "clinic", OTHER)
    for graph in ("shared", "union"):
        for view in Views.NAMES:
            assert requests.get(f"{link}{view}?graph={graph}").ok
    pin = REJECTION | {"graph": "shared", "verb": "pin"}
    assert "Added 1 abnormality" in requests.post(f"{link}decide", json=pin).json()["message"]


def test_decisions_reach_neo4j_while_the_page_is_served(ward, on_neo4j, workspace):
    def stored_names():
        with open_store(workspace) as store:
            return store.read_graph("ward").names if store.graph_names() else ["scar"]

    with serving() as link:
        requests.post(f"{link}decide", json=REJECTION).raise_for_status()
        deadline = time.monotonic() + 120
        while "scar" in stored_names():
            assert time.monotonic() < deadline
            time.sleep(0.5)


def test_an_empty_workspace_is_refused_and_stays_unmade(workspace):
    with pytest.raises(AtagError, match="has no dataset"), serving():
        pass
    assert not workspace.home.exists()


def test_the_command_prints_one_link_and_stops_at_ctrl_c(ward):
    command = [Path(sys.executable).with_name("atag-kg"), "review"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert "pleural effusion" in requests.get(server.stdout.readline().strip()).text
        finally:
            server.send_signal(signal.SIGINT)
        rest, messages = server.communicate(timeout=30)
    assert (server.returncode, rest) == (0, "") and "effusion" not in messages


def test_every_view_of_labels_without_reports(tmp_path):
    rows = [f"{n}.png,{'Effusion|Mass' if n % 2 else 'No Finding'},{n}" for n in range(12)]
    table = tmp_path / "Data_Entry_2017.csv"
    table.write_text("\n".join(["Image Index,Finding Labels,Patient ID", *rows]))
    for number in range(12):
        (tmp_path / f"{number}.png").write_bytes(bytes([number]))
    build("nih", tmp_path, min_count=1)
    with serving() as link:
        pages = {view: requests.get(link + view) for view in Views.NAMES}
        assert all(page.ok for page in pages.values())
        assert "in the labels of" in pages["queue"].text
        assert "no report to review" in pages["study"].text
        assert "<h1>6 reports" in requests.get(f"{link}reports?finding=mass&status=present").text


def test_a_reviewed_study_says_how_it_differs_from_the_extractor(link):
    address = f"{link}study?words={NODULE}"
    review_study(NODULE, why="Right")
    assert "The extractor finds the same." in requests.get(address).text
    review_study(NODULE, remove="emphysema", add="possible left mass", why="Misread")
    said = "Removed: emphysema (present). Added: mass (uncertain, left)."
    assert said in requests.get(address).text
