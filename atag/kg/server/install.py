"""Java, and Neo4j's jars in a cache that all of a user's workspaces share."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from atag.console import logger
from atag.errors import AtagError
from atag.io.atomic import atomic_path, sha256
from atag.io.downloads import user_cache

_POM = Path(__file__).with_name("pom.xml")
_OLDEST_JAVA = 17


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home) / "bin")) or shutil.which("java")
    if not java:
        raise AtagError("Neo4j needs Java 17 or 21, and there is no `java` on the PATH.")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < _OLDEST_JAVA:
        raise AtagError(f"Neo4j needs Java 17 or 21, which {java} is not. Point JAVA_HOME at one.")
    return java


def fetch_jars() -> Path:
    """The folder of Neo4j's and Browser's jars, which Maven fills on first use."""
    cache = user_cache()
    jars = cache / f"neo4j-{sha256(_POM)[:12]}"
    if jars.is_dir():
        return jars
    maven = shutil.which("mvn")
    if not maven:
        raise AtagError(
            "Neo4j is fetched by Maven, and there is no `mvn` on the PATH. Install Maven, or copy "
            f"the folder {jars.name} from another machine's ATAG cache into {cache}."
        )
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "neo4j.lock"):
        if not jars.is_dir():
            logger.info(f"Fetching Neo4j Community (GPLv3, 140 MB) through Maven into {jars}.")
            with atomic_path(jars) as draft:
                _copy_dependencies(maven, draft)
    return jars


def _copy_dependencies(maven: str, target: Path) -> None:
    shutil.copy(_POM, target.parent)
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
    result = subprocess.run(
        [maven, "--batch-mode", "--strict-checksums", *goal, f"-DoutputDirectory={target}"],
        cwd=target.parent,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        cause = re.search(r"\[ERROR\] (.+)", result.stdout)
        raise AtagError(
            f"Maven could not fetch Neo4j: {cause[1] if cause else result.stderr.strip()}\n"
            "Check the network, or the mirror and proxy in ~/.m2/settings.xml."
        )
