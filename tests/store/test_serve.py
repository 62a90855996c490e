import dataclasses
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from atag.errors import AtagError
from atag.etl.curation import curation_log
from atag.etl.graphs import load_graph
from atag.etl.serving import serve
from atag.kg.cypher.saved import saved_queries
from atag.kg.server.install import fetch_jars, find_java
from atag.kg.store.bolt import open_session


def test_the_server_keeps_to_loopback_and_reports_to_nobody(neo4j_server, bolt):
    sockets = psutil.Process(neo4j_server.process.pid).net_connections()
    listening = [s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"]
    assert listening == ["127.0.0.1"] * 2
    settings = dict(bolt.run("SHOW SETTINGS YIELD name, value").values())
    assert settings["dbms.usage_report.enabled"] == settings["client.allow_telemetry"] == "false"
    assert (neo4j_server.home / "password").stat().st_mode & 0o077 == 0


def test_wrong_passwords_lock_nobody_out(neo4j_server):
    stale = dataclasses.replace(neo4j_server.address, password="an-earlier-one")
    for _ in range(5):
        with pytest.raises(AtagError, match="refused the password"), open_session(stale):
            pass
    with open_session(neo4j_server.address) as session:
        assert session.run("RETURN 1").value() == [1]


def test_report_text_does_not_outlast_a_server_that_crashed(clinic, neo4j_jars):
    running = serve(with_studies=True, http_port=0, bolt_port=0)
    with pytest.raises(AtagError, match="Neo4j stopped"), running as served:
        served.server.process.kill()
        served.server.process.wait()
    assert not (clinic.home / "neo4j/studies").exists()


def test_what_is_missing_is_named(monkeypatch, tmp_path):
    with pytest.raises(AtagError, match="no graph yet"), serve():
        pass
    for name in ("PATH", "JAVA_HOME", "ATAG_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(AtagError, match="Java 17"):
        find_java()
    with pytest.raises(AtagError, match="Install Maven"):
        fetch_jars()


def test_a_port_that_is_taken(clinic, neo4j_jars):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with pytest.raises(AtagError, match=f"Port {port} is in use"), serve(http_port=port):
            pass


@pytest.fixture
def serving(clinic, neo4j_jars):
    program = Path(sys.executable).with_name("atag-kg")
    command = [program, "serve", "--with-studies", "--port", "0", "--bolt-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.terminate()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a child to its parent")
def test_neo4j_does_not_outlive_a_killed_command(serving, clinic):
    log = clinic.home / "neo4j/studies/console.log"
    while not (log.exists() and log.stat().st_size):
        assert serving.poll() is None
        time.sleep(0.1)
    [java] = psutil.Process(serving.pid).children()
    serving.kill()
    assert psutil.wait_procs([java], timeout=120)[1] == []


def test_a_curator_follows_the_link_and_rejects_an_abnormality(page, serving, clinic):
    link = serving.stdout.readline().strip()
    with pytest.raises(AtagError, match="already running"), serve():
        pass
    page.goto(link)
    page.wait_for_selector("text=Successfully set your parameters")
    assert "#" not in page.url

    page.locator("pre.runnable", has_text="An abnormality and its attributes").click()
    page.click("[data-testid=editor-Run]")
    page.wait_for_selector("g.node:has-text('left') circle[fill='#F2B84B']")
    page.wait_for_selector("g.node:has-text('effusion') circle[fill='#1F4E79']")

    page.click(".monaco-editor >> nth=0")
    page.keyboard.insert_text(':param who => "Dr A"')
    page.click("[data-testid=editor-Run]")
    deadline = time.monotonic() + 60  # Browser's policy on scripts bars `wait_for_function`
    while "Dr A" not in page.evaluate("localStorage['neo4j.history'] ?? ''"):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    page.reload()
    page.wait_for_selector("text=Successfully set your parameters")

    stale = page.context.browser.new_page()
    for _ in range(4):  # Neo4j would lock the account after three failures
        stale.goto(link.partition("#")[0] + "#an-earlier-password")
        stale.wait_for_selector("text=Connect to Neo4j")
    stale.close()

    page.click("[data-testid=navigationFavorites]")
    page.click("text=Curate abnormalities")
    page.get_by_test_id("scriptTitle-Reject an abnormality").click()
    typed = saved_queries()["Reject an abnormality"].text
    typed = typed.replace('""', '"scar"', 1).replace('""', '"Too vague"', 1)
    page.click(".monaco-editor >> nth=0")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(" ".join(line for line in typed.splitlines() if line[:2] != "//"))
    page.click("[data-testid=editor-Run]")
    page.wait_for_selector("td:has-text('Pending: reject scar')")
    assert all(url.startswith((link.partition("/browser")[0], "data:")) for url in page.fetched)

    [java] = psutil.Process(serving.pid).children()
    serving.send_signal(signal.SIGINT)
    assert serving.wait() == 0
    assert not java.is_running()
    assert not (clinic.home / "neo4j/studies").exists()
    assert [(d.verb, d.who, d.why) for d in curation_log()] == [("reject", "Dr A", "Too vague")]
    assert "scar" not in load_graph("clinic").names
