"""A throwaway PostgreSQL server on loopback, for the tests and the benchmarks."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
)


class Server(NamedTuple):
    url: str
    pid: int


@contextmanager
def run_postgresql():
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    password = secrets.token_hex()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(INITDB).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        run("initdb", "-N", "-E", "UTF8", "-U", "atag", "-A", "scram-sha-256", "--pwfile=password")
        run("pg_ctl", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k ''", "start")
        try:
            pid = int(Path(folder, "data/postmaster.pid").read_text().split()[0])
            yield Server(f"postgresql://atag:{password}@127.0.0.1:{port}", pid)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
