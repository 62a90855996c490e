import signal
import subprocess
import sys
import tempfile
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import psutil
import pytest
import requests

from atag.errors import AtagError
from atag.model.drafts import Draft
from atag.viewer.server import serving
from atag.viewer.uploads import MAX_UPLOAD_BYTES
from tests.images.image_forms import deep, draw, save_dicom


def post(url, *files, **fields):
    uploads = [("image", (file.name, file.read_bytes())) for file in files]
    with requests.Session() as session:
        session.trust_env = False
        return session.post(f"{url}api/generate", files=uploads, data=fields)


def status(url, method, headers, body=b""):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
    connection.putrequest(method, "/" if method == "GET" else "/api/generate", "Host" in headers)
    for header in headers.items():
        connection.putheader(*header)
    connection.endheaders(body)
    with connection.getresponse() as response:
        return response.status


def test_the_endpoint_gives_the_commands_json(url, writer, frontal, lateral):
    draft = msgspec.json.decode(
        post(url, lateral, frontal, sensitivity="sensitive").text, type=Draft
    )
    assert draft.images == {"frontal": "front.dcm", "lateral": "side.png"}
    assert draft.sentences == writer.write(frontal, lateral, sensitivity="sensitive").sentences


def test_a_form_can_force_and_choose_the_wording(url, knee):
    assert post(url, knee).json()["forceable"]
    draft = post(url, knee, force="true", wording="plain", indication="Cough").json()
    assert draft["wording"] == "plain"
    assert "KNEE" in draft["notes"][0] and "indication is not used" in draft["notes"][-1]


def test_a_refusal_gives_its_reason(url, knee, frontal):
    response = post(url, knee)
    assert response.status_code == 422 and "knee.dcm does not seem" in response.json()["error"]
    assert "one of:" in post(url, frontal, sensitivity="1").json()["error"]
    assert post(url, *[frontal] * 9).status_code == 400


FORM = {"Content-Type": "multipart/form-data; boundary=x"}


@pytest.mark.parametrize(
    ("method", "headers", "body", "expected"),
    [
        ("GET", {}, b"", 200),
        ("GET", {"Host": "other.example"}, b"", 403),
        ("POST", {"Host": "localhost.other.example"}, b"", 403),
        ("POST", {"Origin": "http://other.example"}, b"", 403),
        ("POST", {"Origin": "null"}, b"", 403),
        ("POST", {**FORM, "Content-Length": MAX_UPLOAD_BYTES + 1}, b"", 413),
        ("POST", {**FORM, "Transfer-Encoding": "chunked"}, b"", 411),
        ("POST", {"Content-Length": 2}, b"{}", 415),
        ("POST", {**FORM, "Content-Length": 9}, b"not parts", 400),
        ("POST", {**FORM, "Content-Length": 7}, b"--x--\r\n", 400),
    ],
)
def test_requests_are_checked_before_they_are_read(url, method, headers, body, expected):
    assert status(url, method, headers, body) == expected


def test_a_large_upload_needs_no_disk(url, tmp_path, monkeypatch):
    large = save_dicom(tmp_path / "large.dcm", deep(draw(size=(1200, 1200))))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "nowhere"))
    assert post(url, large).status_code == 200


def test_a_port_that_is_taken_is_named(url, writer):
    with pytest.raises(AtagError, match="is taken"), serving(writer, urlsplit(url).port):
        pass


def test_the_command_listens_on_loopback_and_logs_nothing(run, frontal, knee):
    as_in_background = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    atag = Path(sys.executable).with_name("atag")
    command = [*as_in_background, atag, "serve", run, "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert [post(url, file).status_code for file in (frontal, knee)] == [200, 422]
            assert {each.laddr.ip for each in server.net_connections()} == {"127.0.0.1"}
        finally:
            server.send_signal(signal.SIGINT)
        out, log = server.communicate(timeout=60)
    assert (server.returncode, out) == (0, "")
    assert all(line.startswith(("Open that", "This run denies")) for line in log.splitlines())
