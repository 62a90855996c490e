import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest
import torch

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.etl.snapshots import export_snapshot
from atag.io.atomic import sha256
from atag.kg.graph import Abnormality, Attribute, Edge, Graph
from atag.model.config import EncoderConfig
from atag.model.encoders.graph import GraphEncoder
from atag.model.encoders.graph_index import GraphIndex
from atag.workspace import Workspace

TYPES = {"left": "side", "right": "side", "small": "size", "large": "size"}


def abnormality(name, attributes, edges=()):
    nodes = tuple(Attribute(a, f"local:{a}", TYPES.get(a, "place"), 10) for a in attributes)
    return Abnormality(name, f"local:{name}", 10, nodes, tuple(Edge(*edge) for edge in edges))


@pytest.fixture
def graph():
    """Attribute graphs of several sizes, one of them empty."""
    return Graph(
        "tiny",
        (
            abnormality("nodule", ["left", "upper"], [("left", "upper")]),
            abnormality("cardiomegaly", []),
            abnormality("effusion", ["left", "right", "small", "large"], [("right", "small")]),
            abnormality("scar", ["right"]),
        ),
        (Edge("nodule", "scar"), Edge("effusion", "cardiomegaly")),
    )


@pytest.fixture
def layout(graph):
    return GraphIndex(graph)


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(5, 2, 9, 8)


@pytest.fixture
def encoder(layout, features):
    encoder = GraphEncoder(layout, features.shape[2], EncoderConfig(width=8, heads=2, caution=0))
    for weights in encoder.parameters():  # many start at zero, which would hide mistakes
        torch.nn.init.normal_(weights, std=0.1)
    return encoder.eval()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("training")


@pytest.fixture(scope="session")
def snapshot(home):
    workspace = Workspace(home / "workspace")
    build("toy", write_dataset(home / "toy", 120, seed=0), min_count=3, workspace=workspace)
    return export_snapshot("toy", workspace=workspace)


class _Hub(BaseHTTPRequestHandler):
    """The three requests with which the Hub's client downloads a repository."""

    COMMIT = "0" * 39 + "1"

    def do_GET(self):
        path = urlsplit(self.path).path.strip("/").split("/")
        is_api = path[0] == "api"
        owner, name, *rest = path[2:] if is_api else path
        folder = self.server.repositories.get(f"{owner}/{name}")
        if folder and is_api:
            files = [file for file in folder.iterdir() if file.is_file()]
            listed = [
                {
                    "type": "file",
                    "path": file.name,
                    "size": file.stat().st_size,
                    "oid": sha256(file),
                }
                for file in files
            ]
            about = {
                "id": name,
                "sha": self.COMMIT,
                "siblings": [{"rfilename": f.name} for f in files],
            }
            return self._send(200, json.dumps(listed if rest[:1] == ["tree"] else about).encode())
        if folder and (file := folder / rest[-1]).is_file():
            return self._send(200, file.read_bytes(), ETag=f'"{sha256(file)}"')
        code = "EntryNotFound" if folder else "RepoNotFound"
        return self._send(404, b"{}", **{"X-Error-Code": code})

    def do_HEAD(self):
        self.do_GET()

    def _send(self, status, body, **headers):
        self.send_response(status)
        for header in (
            headers | {"Content-Length": len(body), "X-Repo-Commit": self.COMMIT}
        ).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hugging Face Hub on loopback: a dict from a repository's name to its folder."""
    from huggingface_hub import constants, hf_api

    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.repositories, address = {}, f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.repositories
        server.shutdown()
