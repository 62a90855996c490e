import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from atag.etl.build import build
from atag.workspace import Workspace
from tests.browser import page as page

REPORTS = [
    "Small left pleural effusion with adjacent atelectasis. No pneumothorax.",
    "Large right pleural effusion. Right basilar atelectasis.",
    "Mild cardiomegaly. Possible pleural effusion.",
    "Right upper lobe scar. No pleural effusion.",
    "The lungs are clear.",
]


@pytest.fixture(scope="session")
def _clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    texts = [*REPORTS * 8, "Small apical pneumothorax."]
    rows = [f"S{number},P{number},train,{text}" for number, text in enumerate(texts)]
    (folder / "reports.csv").write_text("\n".join(["id,patient,split,text", *rows]))
    workspace = Workspace(folder / "workspace")
    build("clinic", folder / "reports.csv", min_count=3, workspace=workspace)
    return workspace


@pytest.fixture
def clinic(_clinic, workspace):
    """The default workspace, with the dataset `clinic` in its catalogue."""
    shutil.copytree(_clinic.home, workspace.home, dirs_exist_ok=True)
    return workspace


@pytest.fixture
def web_server():
    """A loopback server, with the list of `paths` that it was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    """A port that we hold, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
