"""What is wrong with each synthetic patient."""

from dataclasses import dataclass
from random import Random
from typing import Literal

Side = Literal["left", "right"]
SIDES: tuple[Side, ...] = ("left", "right")


@dataclass(frozen=True, slots=True)
class Effusion:
    sides: tuple[Side, ...]
    size: Literal["small", "large"]


@dataclass(frozen=True, slots=True)
class Nodule:
    side: Side
    zone: Literal["upper", "lower"]


@dataclass(frozen=True, slots=True)
class Case:
    effusion: Effusion | None = None
    nodule: Nodule | None = None
    cardiomegaly: bool = False
    pacemaker: Side | None = None
    catheter: Side | None = None
    scoliosis: bool = False


def random_case(rng: Random, *, with_scoliosis: bool) -> Case:
    def chance(share: float) -> bool:
        return rng.random() < share

    if chance(0.15):
        return Case()
    sides = SIDES if chance(0.2) else (rng.choice(SIDES),)
    effusion = Effusion(sides, rng.choice(("small", "large"))) if chance(0.4) else None
    hidden_base = effusion is not None and effusion.size == "large"
    zone: Literal["upper", "lower"] = "upper" if hidden_base or chance(0.5) else "lower"
    return Case(
        effusion=effusion,
        nodule=Nodule(rng.choice(SIDES), zone) if chance(0.3) else None,
        cardiomegaly=chance(0.3),
        pacemaker=rng.choice(SIDES) if chance(0.2) else None,
        catheter=rng.choice(SIDES) if chance(0.2) else None,
        scoliosis=with_scoliosis and chance(0.2),
    )
