"""The data files in `rules/`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def rules(name: str) -> dict[str, Any]:
    path = Path(__file__).with_name("rules") / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))
