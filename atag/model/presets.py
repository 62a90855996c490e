"""From a preset, a file and options to a model's settings."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from atag.errors import AtagError
from atag.model.config import DINOV2_SMALL, Config

SIZES = ("small", "paper")
DEFAULT_PRESET, DEFAULT_SIZE = "planned", "small"
_PRESETS = tomllib.loads((files("atag.model") / "presets.toml").read_text(encoding="utf-8"))
_FAMILIES = _PRESETS.pop("families")
_BACKBONES = _PRESETS.pop("backbones")
PRESETS = tuple(_PRESETS)

Setting = str | Mapping[str, Any]
"""Text such as `encoder.width=256`, or a mapping from such keys to values."""


def configure(
    preset: str = DEFAULT_PRESET,
    file: Path | str | None = None,
    settings: Setting | Sequence[Setting] = (),
    size: str | None = None,
) -> Config:
    """A preset at a size (`small` by default), changed by a TOML file and then by `settings`.

    Example:
        configure("trans-atag", settings={"encoder.width": 256, "seed": 1})
    """
    if preset not in PRESETS:
        raise AtagError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    if (size := size or DEFAULT_SIZE) not in SIZES:
        raise AtagError(f"There is no size {size!r}. Choose from: {', '.join(SIZES)}.")
    own = _PRESETS[preset]
    defaults: list[Setting] = []
    changes: list[Setting] = []
    for table in (*(_FAMILIES[family] for family in own.get("families", ())), own):
        defaults.append({k: part for k, part in table.items() if k not in ("families", *SIZES)})
        defaults.append(table.get(size, {}))
    try:
        if file:
            changes.append(tomllib.loads(Path(file).expanduser().read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise AtagError(f"{file} is not TOML in UTF-8: {error}.") from error
    changes += listed(settings)
    backbone = _merged(Config(), [*defaults, *changes])["backbone"]
    name = str(backbone.get("name")) if isinstance(backbone, dict) else DINOV2_SMALL
    if name != DINOV2_SMALL and not own.get("families"):
        defaults.append({"backbone.grid": 8})  # most networks' last maps are no finer
    defaults += [{"backbone": part} for start, part in _BACKBONES.items() if name.startswith(start)]
    return changed(Config(), [*defaults, *changes])


def changed(config: Config, settings: Setting | Sequence[Setting]) -> Config:
    """A copy with other settings. Later ones win."""
    try:
        return msgspec.convert(_merged(config, listed(settings)), Config)
    except msgspec.ValidationError as error:
        raise AtagError(f"A setting is wrong: {error}.{_choices(str(error))}") from error


def listed(settings: Setting | Sequence[Setting]) -> list[Setting]:
    return [settings] if isinstance(settings, str | Mapping) else list(settings)


def _merged(config: Config, settings: Sequence[Setting]) -> dict[str, Any]:
    values: dict[str, Any] = msgspec.to_builtins(config)
    for setting in settings:
        _merge(values, _parse(setting) if isinstance(setting, str) else setting)
    return values


def _choices(message: str) -> str:
    """The keys that may stand where an unknown one does."""
    known = msgspec.to_builtins(Config())
    section = next((name for name in known if message.endswith(f"`$.{name}`")), None)
    if "unknown field" not in message:
        return ""
    return f" Choose from: {', '.join(known[section] if section else known)}."


def _parse(setting: str) -> dict[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise AtagError(f"Write the setting {setting!r} as KEY=VALUE, like encoder.width=256.")
    try:
        return {key.strip(): tomllib.loads(f"value = {text}")["value"]}
    except tomllib.TOMLDecodeError:
        return {key.strip(): text.strip()}  # a name needs no quotes on the command line


def _merge(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for dotted, change in changes.items():
        key, _, rest = dotted.partition(".")
        change = {rest: change} if rest else change
        if isinstance(change, Mapping) and isinstance(values.get(key), dict):
            _merge(values[key], change)
        else:
            values[key] = str(change) if isinstance(change, Path) else change
