import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.io import downloads
from tests.etl.corpora import write_file, write_open_i

OWL = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
  xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#" xmlns:owl="http://www.w3.org/2002/07/owl#">
  <owl:Class rdf:about="http://www.radlex.org/RID/RID34785">
    <rdfs:label xml:lang="en">clinical finding</rdfs:label>
  </owl:Class>
</rdf:RDF>"""


@pytest.fixture(autouse=True)
def requested(tmp_path, monkeypatch):
    """The paths asked of a loopback server that stands where both hosts would."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    handler = partial(Handler, directory=write_open_i(tmp_path / "served"))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("ATAG_OPEN_I_URL", address)
        monkeypatch.setenv("ATAG_RADLEX_URL", address)
        monkeypatch.setattr(downloads, "OPEN_I", address)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield paths
        server.shutdown()


def test_iu_is_offered_and_fetched_once(requested):
    questions = []
    summary = build("iu", download=lambda question: not questions.append(question))
    assert (summary.contents.studies, summary.contents.images) == (4, 3)
    build("iu")
    assert len(questions) == 1
    assert requested == ["/NLMCXR_reports.tgz", "/NLMCXR_png.tgz"]


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("n\n", 1), ("", 1)])
def test_the_command_asks_first(requested, answer, status):
    command = [Path(sys.executable).with_name("atag-kg"), "build", "--dataset", "iu"]
    result = subprocess.run(command, input=answer, capture_output=True, text=True)
    assert "Download the IU chest X-rays" in result.stderr
    assert (result.returncode, bool(requested)) == (status, not status)


def test_a_wrong_checksum_keeps_nothing(workspace, monkeypatch):
    monkeypatch.delenv("ATAG_OPEN_I_URL")
    with pytest.raises(AtagError, match="wrong checksum"):
        build("iu", download=True)
    assert list(workspace.folder("downloads/iu").iterdir()) == []


@pytest.mark.parametrize("where", ["served", "kept"])
def test_a_bad_download_of_the_images_is_fetched_again(tmp_path, workspace, where):
    served, page = tmp_path / "served" / "NLMCXR_png.tgz", "<html>Down for maintenance</html>"
    if where == "served":
        whole = served.read_bytes()
        served.write_text(page)
        with pytest.raises(AtagError, match="is a web page"):
            build("iu", download=True)
        served.write_bytes(whole)
    else:
        write_file(workspace.folder("downloads/iu") / served.name, page)
    assert build("iu", download=True).contents.images == 3


def test_official_radlex_is_fetched_with_consent(tmp_path, requested, select):
    attempt = partial(build, "iu", tmp_path / "served", "official")
    with pytest.raises(AtagError, match="--download"):
        attempt()
    assert requested == []
    with pytest.raises(AtagError, match="HTTP 404"):
        attempt(download=True)

    write_file(tmp_path / "served" / "RadLex.owl", "<html>Sign in to this network</html>")
    with pytest.raises(AtagError, match=r"RadLex\.owl"):
        attempt(download=True)

    write_file(tmp_path / "served" / "RadLex.owl", OWL)
    attempt(download=True)
    assert select("SELECT count(*) FROM ontologies") == [(1,)]
