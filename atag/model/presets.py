"""From a preset, a file and options to a model's settings."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from atag.errors import AtagError
from atag.model.config import Config

SIZES = ("small", "paper")
DEFAULT_PRESET = "planned"
_TABLES = tomllib.loads((files("atag.model") / "presets.toml").read_text(encoding="utf-8"))
PRESETS = tuple(name for name in _TABLES if not name.startswith("_"))


def configure(
    preset: str = DEFAULT_PRESET,
    file: Path | str | None = None,
    settings: Sequence[str] = (),
    size: str | None = None,
) -> Config:
    """A preset, changed by a TOML file and then by settings such as `encoder.width=256`.

    `size` is by default `paper` on a GPU, and else `small`.
    """
    if preset not in PRESETS:
        raise AtagError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    if (size := size or default_size()) not in SIZES:
        raise AtagError(f"There is no size {size!r}. Choose from: {', '.join(SIZES)}.")
    values = msgspec.to_builtins(Config())
    _apply(values, preset, size)
    try:
        if file:
            _merge(values, tomllib.loads(Path(file).read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise AtagError(f"{file} is not TOML in UTF-8: {error}.") from error
    for setting in settings:
        _merge(values, _parse_setting(setting))
    try:
        return msgspec.convert(values, Config)
    except msgspec.ValidationError as error:
        raise AtagError(f"A setting is wrong: {error}. docs/training.md lists them.") from error


def default_size() -> str:
    import torch

    return "paper" if torch.cuda.is_available() else "small"


def _apply(values: dict[str, Any], preset: str, size: str) -> None:
    table = _TABLES[preset]
    for other in table.get("like", ()):
        _apply(values, other, size)
    _merge(values, {key: part for key, part in table.items() if key not in ("like", *SIZES)})
    _merge(values, table.get(size, {}))


def _parse_setting(setting: str) -> dict[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise AtagError(f"Write the setting {setting!r} as KEY=VALUE, like encoder.width=256.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()  # a name needs no quotes on the command line
    *sections, name = key.strip().split(".")
    change = {name: value}
    for section in reversed(sections):
        change = {section: change}
    return change


def _merge(values: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, change in changes.items():
        if isinstance(change, dict) and isinstance(values.get(key), dict):
            _merge(values[key], change)
        else:
            values[key] = change
