"""Neo4j Browser for a curator: a style, saved queries and a guide, behind one link."""

import json
import tomllib
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from atag.io.atomic import atomic_path
from atag.io.html import render_page
from atag.kg.cypher.saved import SavedQuery, saved_queries
from atag.kg.server.install import fetch_jars
from atag.kg.server.process import Server

SETTINGS = {"browser.post_connect_cmd": "guide {http}/browser/atag/guide.html"}

_FILES = Path(__file__).with_name("templates")
_FIRST_SCRIPT = b'<script src="atag/parameters.js"></script>'


def link(server: Server) -> str:
    """It signs in. A web browser keeps what follows the # to itself."""
    return f"{server.http}/browser/atag/open.html#{server.address.password}"


def parameter_command(values: Mapping[str, str]) -> str:
    """Browser's `:params` command. Semicolons are escaped, since Browser splits at them."""
    pairs = ", ".join(f"{name}: {json.dumps(value)}" for name, value in values.items())
    return ":params {" + pairs.replace(";", "\\u003b") + "}"


def write_browser_jar(target: Path, parameters: Mapping[str, str]) -> None:
    """Browser's jar with a page that furnishes it, which works only from Browser's own origin."""
    folders = _folders()
    furniture = {
        "style": _style(),
        "folders": [{"id": f"atag:{name}", "name": name} for name in folders],
        "favourites": [
            {"id": f"atag:{query.title}", "folder": f"atag:{query.folder}", "content": query.text}
            for queries in folders.values()
            for query in queries
        ],
    }
    [plain] = fetch_jars().glob("neo4j-browser-*.jar")
    files = {
        "open.html": (_FILES / "open.html").read_text(encoding="utf-8"),
        "open.js": (_FILES / "open.js").read_text(encoding="utf-8"),
        "furniture.json": json.dumps(furniture),
        "guide.html": render_page(__package__, "guide.html", folders=folders),
        "parameters.js": render_page(__package__, "parameters.js", defaults=parameters),
    }
    with (
        atomic_path(target, overwrite=True) as draft,
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(draft, "w") as jar,
    ):
        for name in source.namelist():
            content = source.read(name)
            if name == "browser/index.html":
                content = content.replace(b"<script", _FIRST_SCRIPT + b"<script", 1)
            jar.writestr(name, content)
        jar.mkdir("browser/atag")
        for name, text in files.items():
            jar.writestr(f"browser/atag/{name}", text)


def write_browser_files(folder: Path) -> None:
    """The saved queries and the style, as files to drop on any server's Browser."""
    with atomic_path(folder) as draft:
        draft.mkdir()
        with zipfile.ZipFile(draft / "saved-queries.zip", "w") as archive:
            for query in saved_queries().values():  # in folders, Browser would repeat each folder
                archive.writestr(f"{query.title}.cypher", query.text)
        rules = (
            f"{selector} {{\n{''.join(_declaration(*pair) for pair in rule.items())}}}\n"
            for selector, rule in _style().items()
        )
        (draft / "style.grass").write_text("".join(rules), encoding="utf-8")


def _declaration(name: str, value: str) -> str:
    return f'  {name}: "{value}";\n' if name == "caption" else f"  {name}: {value};\n"


def _style() -> dict[str, dict[str, str]]:
    return tomllib.loads((_FILES / "style.toml").read_text(encoding="utf-8"))


def _folders() -> dict[str, list[SavedQuery]]:
    folders = defaultdict(list)
    for query in saved_queries().values():
        folders[query.folder].append(query)
    return folders
