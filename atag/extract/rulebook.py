"""The data files in `rules/`."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def rules(name: str) -> dict[str, Any]:
    path = Path(__file__).with_name("rules") / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def names(listing: str) -> list[str]:
    """The names in a comma-separated list of a data file."""
    return [" ".join(name.split()) for name in listing.split(",") if name.strip()]


@cache
def listed(group: str) -> frozenset[str]:
    """The abnormalities or attributes in one of the groups of `findings.toml`."""
    return frozenset(names(rules("findings")[group]))


def fingerprint() -> str:
    """Changes whenever the rules, the words or the code do, so that stored findings are renewed."""
    package = Path(__file__).parents[1]
    found = [*package.glob("extract/**/*"), *package.glob("kg/ontology/**/*")]
    files = sorted(file for file in found if file.suffix in (".py", ".toml", ".tsv"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
