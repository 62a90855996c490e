"""Starts and stops Neo4j: on loopback, behind a generated password, reporting to nobody."""

import ctypes
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from atag.errors import AtagError
from atag.io.atomic import atomic_path
from atag.kg.server.install import fetch_jars, find_java
from atag.kg.store.address import Address

HOST = "127.0.0.1"
_LOG = "console.log"
_START_SECONDS = 300
_STOP_SECONDS = 60
_PR_SET_PDEATHSIG = 1
_JAVA_OPTIONS = [
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # a short-lived server never earns back the optimising compiler
    "-XX:+ExitOnOutOfMemoryError",
    *(
        f"--add-opens=java.base/{name}=ALL-UNNAMED"
        for name in ("java.nio", "java.io", "sun.nio.ch")
    ),
]
# Browser would otherwise fetch fonts, news and analytics scripts.
_CONTENT_POLICY = (
    "default-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; "
    "connect-src 'self' ws://{bolt}"
)


@dataclass(frozen=True, slots=True)
class Server:
    address: Address
    http: str
    process: subprocess.Popen[bytes]
    home: Path

    @property
    def log(self) -> Path:
        return self.home / _LOG

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise AtagError(f"Neo4j stopped with status {self.process.returncode}. See {self.log}.")


@contextmanager
def run_server(
    home: Path,
    *,
    http_port: int | None = None,
    bolt_port: int | None = None,
    browser: Path | None = None,
    settings: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    """Run the server whose data lies in `home`, until the block ends.

    A port is by default the usual one, or any other if that is taken; 0 means any.
    `browser` is a jar to serve in place of the plain Browser. `settings` are added to
    Neo4j's, with `{http}` standing for the server's web address.
    """
    jars = [*([browser] if browser else []), fetch_jars() / "*"]
    java = [find_java(), *_JAVA_OPTIONS, "-cp", os.pathsep.join(map(str, jars))]
    for folder in ("conf", "web"):  # without `web`, Neo4j serves no Browser
        (home / folder).mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)
    with _reserve(http_port, 7474) as http_port, _reserve(bolt_port, 7687) as bolt_port:
        http, bolt = f"{HOST}:{http_port}", f"{HOST}:{bolt_port}"
        _configure(home, http, bolt, settings or {})
        address = Address(f"bolt://{bolt}", password=_password(java, home))
    with _launch(java, home) as process:
        server = Server(address, f"http://{http}", process, home)
        _await_start(server)
        yield server


@contextmanager
def sole_server(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise AtagError("`atag-kg serve` is already running for this workspace.") from None
    with held:
        yield


@contextmanager
def _reserve(port: int | None, usual: int) -> Iterator[int]:
    for candidate in (usual, 0) if port is None else (port,):
        try:
            listener = socket.create_server((HOST, candidate))
        except OSError:
            continue
        with listener:
            yield listener.getsockname()[1]
        return
    raise AtagError(f"Port {port} is in use or not allowed. Name another, or leave it to ATAG.")


def _configure(home: Path, http: str, bolt: str, more: Mapping[str, str]) -> None:
    settings = {
        "server.default_listen_address": HOST,
        "server.bolt.listen_address": bolt,
        "server.bolt.advertised_address": bolt,
        "server.http.listen_address": http,
        "server.http.advertised_address": http,
        "server.http_enabled_modules": "BROWSER",
        "server.memory.pagecache.size": "256m",
        "server.directories.import": "import",
        "db.tx_log.preallocate": "false",
        "db.tx_log.rotation.retention_policy": "keep_none",
        "dbms.security.auth_enabled": "true",
        # A tab with an old password would lock ATAG out too. Guessing 128 bits is no danger.
        "dbms.security.auth_max_failed_attempts": "0",
        "dbms.security.http_access_control_allow_origin": f"http://{http}",
        "dbms.security.http_static_content_security_policy_header": _CONTENT_POLICY.format(
            bolt=bolt
        ),
        "dbms.usage_report.enabled": "false",
        "client.allow_telemetry": "false",
        "browser.remote_content_hostname_whitelist": HOST,
        **{name: value.format(http=f"http://{http}") for name, value in more.items()},
    }
    # A properties file reads backslash escapes as JSON does.
    lines = (f"{name}={json.dumps(value)[1:-1]}\n" for name, value in settings.items())
    (home / "conf" / "neo4j.conf").write_text("".join(lines))


def _password(java: list[str], home: Path) -> str:
    """The server's password, which is made before its first start."""
    path = home / "password"
    if path.exists():
        return path.read_text()
    if (home / "data" / "databases").exists():
        raise AtagError(f"{path} is missing. Remove {home} to have the server made anew.")
    password = secrets.token_hex(16)
    with atomic_path(path) as draft:
        # In a file, since other users can see a command line.
        draft.touch(mode=0o600)
        draft.write_text(f"org.neo4j.cli.AdminTool dbms set-initial-password {password}")
        folders = {"NEO4J_HOME": str(home), "NEO4J_CONF": str(home / "conf")}
        result = subprocess.run(
            [*java, f"@{draft}"], env=os.environ | folders, capture_output=True, text=True
        )
        if result.returncode:
            cause = result.stderr.replace(password, "").strip()
            raise AtagError(f"Neo4j's password could not be set: {cause}")
        draft.write_text(password)
    return password


@contextmanager
def _launch(java: list[str], home: Path) -> Iterator[subprocess.Popen[bytes]]:
    folders = [f"--home-dir={home}", f"--config-dir={home / 'conf'}"]
    with (home / _LOG).open("wb") as log:
        process = subprocess.Popen(
            [*java, "org.neo4j.server.CommunityEntryPoint", *folders, "--console-mode"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            preexec_fn=_tie_to_parent if os.name == "posix" else None,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _tie_to_parent() -> None:
    """Neo4j outlasts Ctrl-C, so that the last decisions can be collected, but not its parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _await_start(server: Server) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while b" Started." not in server.log.read_bytes():
        server.check_running()
        if time.monotonic() > deadline:
            raise AtagError(f"Neo4j did not start in {_START_SECONDS} seconds. See {server.log}.")
        time.sleep(0.1)
