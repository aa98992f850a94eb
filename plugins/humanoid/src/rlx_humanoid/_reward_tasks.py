"""The 38 reward tasks of BFM-Zero (arXiv 2511.04131): those of any robot, and those for the G1's arms and knees."""

import numpy as np

import rlx
from rlx_humanoid._description import described
from rlx_legged.reward_tasks import (
    Features,
    Forms,
    Tasks,
    Term,
    at_height,
    at_rest,
    common_tasks,
    going,
    ramp,
    standing_terms,
    tall,
    turning,
)

_ARM_PAIRS = ("l-l", "l-m", "m-l", "m-m")
STANDARD_TASKS = (
    *(f"move-ego-{motion}" for motion in ("0-0", "0-0.7", "0-0.3", "90-0.3", "180-0.3", "-90-0.3", "low0.5-0-0")),
    "rotate-z-5-0.5",
    "rotate-z--5-0.5",
    *(f"raisearms-{arms}" for arms in _ARM_PAIRS),
    *(f"move-arms-{motion}-{arms}" for motion in ("0-0.7", "90-0.7", "180-0.4", "-90-0.7") for arms in _ARM_PAIRS),
    *(f"spin-arms-{rate}-{arms}" for rate in (5, -5) for arms in _ARM_PAIRS[:3]),
    "crouch-0",
    "crouch-0.25",
    "sitonground",
)

_WATCHED = tuple(f"{side}_{link}_link" for link in ("wrist_roll", "knee") for side in ("left", "right"))
_STANDING = standing_terms(described())
_SITTING = (_STANDING[1], (at_rest, 3, 0.5))


def _arm(features: Features, side: int, level: str) -> rlx.Array:
    bounds = (0.6, 0.8, 0.2) if level == "l" else (1.0, np.inf, 0.1)
    return (4 * ramp(features.link_heights[side], *bounds) + 1) / 5


def _seated(features: Features, height: float, knee_low: float, knee_high: float, margin: float) -> rlx.Array:
    knees = ramp(features.link_heights[2:], knee_low, knee_high, margin).prod(axis=0)
    return ramp(features.height, height, height + 0.1, 0.7) * (2 * knees + 1) / 3


def _arms(left: str, right: str) -> tuple[Term, ...]:
    return (_arm, 0, left), (_arm, 1, right)


_FORMS: Forms = {
    **common_tasks(described()).forms,
    "raisearms-ARM-ARM": lambda *arms: (*_STANDING, (at_rest, 3, 0.2), *_arms(*arms)),
    "move-arms-DEGREES-SPEED-ARM-ARM": lambda degrees, speed, *arms: (
        *_STANDING,
        (going, degrees, speed),
        *_arms(*arms),
    ),
    "spin-arms-RATE-ARM-ARM": lambda rate, *arms: ((turning, "z", rate), (tall, 0.5), *_arms(*arms)),
    "crouch-HEIGHT": lambda height: (*_SITTING, (_seated, height, 0.2, 1, 0.1)),
    "sitonground": lambda: (*_SITTING, (_seated, 0, 0, 0.1, 0.7)),
}
TASKS = Tasks(_FORMS, STANDARD_TASKS, _WATCHED, (at_height, _seated))
