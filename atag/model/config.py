"""Every setting of a model and its training. The defaults are sized for two CPU cores."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from atag.errors import AtagError

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"

Count = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(ge=0, lt=1)]


def _check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise ValueError(f"{heads} heads do not divide a width of {width}")


class _Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class BackboneConfig(_Settings, frozen=True):
    name: str = DINOV2_SMALL
    """A timm model, or `filters`: fixed edge and blob filters, which need no download."""
    image_size: Count = 224
    grid: Count = 8
    """Features are pooled to this many positions a side."""
    stages: tuple[int, ...] = ()
    """Which of the model's feature maps are joined. By default, the best one known."""


class EncoderConfig(_Settings, frozen=True):
    width: Count = 128
    heads: Count = 4
    view_dropout: Rate = 0.15
    """How often training hides one view of two, so that one alone works."""
    abnormality_share: Annotated[float, Meta(ge=0, le=1)] = 0.9
    """Beta in equation 5."""

    def __post_init__(self) -> None:
        _check_heads(self.width, self.heads)


class DecoderConfig(_Settings, frozen=True):
    width: Count = 128
    heads: Count = 4
    layers: Count = 2
    attention_width: Count = 16
    """The inner width of the hierarchical attention, which its cost is proportional to."""
    dropout: Rate = 0.1
    word_dropout: Rate = 0.1
    """How often training hides an earlier word, which makes the decoder lean on the plan."""
    min_word_count: Count = 3
    """A word must stand in this many training reports to be learned."""
    max_tokens: Count = 120

    def __post_init__(self) -> None:
        _check_heads(self.width, self.heads)


class Schedule(_Settings, frozen=True):
    """AdamW under a warm-up and a cosine decay."""

    epochs: Count = 10
    batch_size: Count = 32
    learning_rate: Annotated[float, Meta(gt=0)] = 2e-3
    linear_rate: Annotated[float, Meta(ge=0)] = 1.0
    """The linear layers' share of the learning rate. On little data, they overfit first."""
    weight_decay: Annotated[float, Meta(ge=0)] = 0.1


class SearchConfig(_Settings, frozen=True):
    beams: Count = 3
    length_penalty: float = 1.0
    """Candidates are ranked by log-probability over length to this power."""
    omission_penalty: float = 0.2
    """What a candidate's rank loses for each planned abnormality that it has not asserted."""
    batch_size: Count = 64


class Config(_Settings, frozen=True):
    seed: Annotated[int, Meta(ge=0)] = 0
    backbone: BackboneConfig = BackboneConfig()
    encoder: EncoderConfig = EncoderConfig()
    decoder: DecoderConfig = DecoderConfig()
    encoder_schedule: Schedule = Schedule(epochs=5, linear_rate=0.05)
    decoder_schedule: Schedule = Schedule(epochs=18, batch_size=16, learning_rate=3e-3)
    search: SearchConfig = SearchConfig()


DEFAULT_PRESET = "planned"
PRESETS = {DEFAULT_PRESET: Config()}


def configure(
    preset: str = DEFAULT_PRESET, file: Path | None = None, settings: Sequence[str] = ()
) -> Config:
    """A preset, changed by a TOML file and then by settings such as `encoder.width=256`."""
    if preset not in PRESETS:
        raise AtagError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    values = msgspec.to_builtins(PRESETS[preset])
    try:
        if file:
            _merge(values, tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise AtagError(f"{file} is not TOML in UTF-8: {error}.") from error
    for setting in settings:
        _merge(values, _parse_setting(setting))
    try:
        return msgspec.convert(values, Config)
    except msgspec.ValidationError as error:
        raise AtagError(f"A setting is wrong: {error}. docs/training.md lists them.") from error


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
