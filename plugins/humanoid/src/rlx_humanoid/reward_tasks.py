"""The reward tasks of BFM-Zero (arXiv 2511.04131), with any numbers in their names.

A task is a product of terms, each in [0, 1]. Tasks share most of them, so each is computed once.
"""

import copy
import difflib
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import mujoco
import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.observations import velocity_at
from rlx_world import Simulator

TASK_STEPS = 500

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

_CHUNK = 1024
_UPRIGHT_AXIS = np.array([[0.073], [0], [1]])
_STANDING_SPEED = 0.01


@dataclass(frozen=True)
class Features:
    """All that the rewards read of some states. The states are the last axis."""

    height: rlx.Array
    """Of the pelvis."""
    yaw: rlx.Array
    """Of the pelvis."""
    axis_heights: rlx.Array
    """The world's z component of each axis of the pelvis."""
    velocity: rlx.Array
    """Of the centre of mass of the torso and arms, in the world's frame."""
    spin: rlx.Array
    """Of the torso, in its own frame."""
    up: rlx.Array
    """The torso's z axis."""
    wrist_heights: rlx.Array
    knee_heights: rlx.Array


class FeatureReader:
    """Poses states in a batch, without simulating them."""

    def __init__(self, model: mujoco.MjModel, threads: int) -> None:
        model = copy.copy(model)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        self._simulator = Simulator(model, _CHUNK, threads)
        self._fields = [self._simulator.bind(name) for name in ("xpos", "xmat", "xipos", "cvel", "subtree_com")]
        self._pelvis, self._torso = model.body("pelvis").id, model.body("torso_link").id
        links = ("wrist_roll", "knee")
        self._limbs = [model.body(f"{side}_{link}_link").id for link in links for side in ("left", "right")]
        self._upper_body = [self._torso]
        for body in range(self._torso + 1, model.nbody):
            if model.body_parentid[body] in self._upper_body:
                self._upper_body.append(body)
        self._shares = model.body_mass[self._upper_body] / model.body_mass[self._upper_body].sum()

    def __call__(self, physics: rlx.Array) -> Features:
        parts = [self._read(physics[start : start + _CHUNK]) for start in range(0, len(physics) or 1, _CHUNK)]
        return Features(*(np.concatenate(feature, axis=-1) for feature in zip(*parts, strict=True)))

    def _read(self, states: rlx.Array) -> tuple[rlx.Array, ...]:
        count, simulator = len(states), self._simulator
        simulator.qpos[:count], simulator.qvel[:count] = np.hsplit(states, [robot.QPOS_SIZE])
        simulator.forward(np.arange(count))
        xpos, xmat, xipos, cvel, centres = (field[:count] for field in self._fields)
        pelvis, torso = (xmat[:, body].reshape(-1, 3, 3).copy() for body in (self._pelvis, self._torso))
        levers, motion = (xipos[:, self._upper_body] - centres[:, self._pelvis, None]).T, cvel[:, self._upper_body].T
        heights = xpos[:, self._limbs, 2].T
        return (
            xpos[:, self._pelvis, 2].copy(),
            np.arctan2(pelvis[:, 1, 0], pelvis[:, 0, 0]),
            pelvis[:, 2].T,
            self._shares @ velocity_at(levers, motion[:3], motion[3:]),
            np.einsum("nij,ni->jn", torso, cvel[:, self._torso, :3]),
            torso[:, :, 2].T,
            heights[:2],
            heights[2:],
        )


def _outside(x: rlx.Array, low: float, high: float) -> rlx.Array:
    return np.maximum(np.maximum(low - x, x - high), 0)


def _ramp(x: rlx.Array, low: float, high: float, margin: float, at_margin: float = 0) -> rlx.Array:
    """1 between `low` and `high`, falling in a straight line to `at_margin` one margin outside, and on to 0."""
    return np.maximum(1 - (1 - at_margin) / max(margin, 1e-12) * _outside(x, low, high), 0)


def _still(vectors: rlx.Array, margin: float) -> rlx.Array:
    return np.exp(np.log(0.1) / margin**2 * vectors**2).mean(axis=0)


def _tall(features: Features, height: float) -> rlx.Array:
    return _ramp(features.height, height, np.inf, height, 0.01)


def _low(features: Features, height: float) -> rlx.Array:
    return _ramp(features.height, 0.95 * height, 1.05 * height, height / 2, 0.01)


def _upright(features: Features) -> rlx.Array:
    return _ramp(np.square(features.up - _UPRIGHT_AXIS).sum(axis=0), 0, 0.1, 3)


def _rest(features: Features, axes: int, margin: float) -> rlx.Array:
    return _still(features.velocity[:axes], margin) * _still(features.spin, 0.1)


def _go(features: Features, degrees: float, wanted: float) -> rlx.Array:
    if wanted <= _STANDING_SPEED:
        return _rest(features, 2, 0.2)
    x, y, _ = features.velocity
    speed, heading = np.hypot(x, y), features.yaw + np.radians(degrees)
    pace = 0.5 ** np.square(_outside(speed, 0.9 * wanted, 1.1 * wanted) / (wanted / 2))
    cosine = np.divide(x * np.cos(heading) + y * np.sin(heading), speed, out=np.ones_like(speed), where=speed > 0)
    return (5 * pace + 1) / 6 * (1 + cosine.clip(-1, 1)) / 2


def _arm(features: Features, side: int, level: str) -> rlx.Array:
    bounds = (0.6, 0.8, 0.2) if level == "l" else (1.0, np.inf, 0.1)
    return (4 * _ramp(features.wrist_heights[side], *bounds) + 1) / 5


def _turn(features: Features, axis: str, rate: float) -> rlx.Array:
    index, size = "xyz".index(axis), abs(rate)
    aligned = _ramp(features.axis_heights[index], *((0.9, np.inf) if axis == "z" else (-0.1, 0.1)), 0.9)
    return _ramp(np.sign(rate) * features.spin[index], size, size + 5, size / 2) * aligned


def _seated(features: Features, height: float, knee_low: float, knee_high: float, margin: float) -> rlx.Array:
    knees = _ramp(features.knee_heights, knee_low, knee_high, margin).prod(axis=0)
    return _ramp(features.height, height, height + 0.1, 0.7) * (2 * knees + 1) / 3


_Term: TypeAlias = tuple[Any, ...]
"""A function of the features, and its further arguments."""

_STANDING = ((_tall, 0.5), (_upright,))
_SITTING = ((_upright,), (_rest, 3, 0.5))


def _arms(left: str, right: str) -> tuple[_Term, ...]:
    return (_arm, 0, left), (_arm, 1, right)


_FORMS: dict[str, Callable[..., tuple[_Term, ...]]] = {
    "move-ego-DEGREES-SPEED": lambda *motion: (*_STANDING, (_go, *motion)),
    "move-ego-lowHEIGHT-DEGREES-SPEED": lambda height, *motion: ((_low, height), (_upright,), (_go, *motion)),
    "rotate-AXIS-RATE-HEIGHT": lambda axis, rate, height: ((_turn, axis, rate), (_tall, height)),
    "raisearms-ARM-ARM": lambda *arms: (*_STANDING, (_rest, 3, 0.2), *_arms(*arms)),
    "move-arms-DEGREES-SPEED-ARM-ARM": lambda degrees, speed, *arms: (*_STANDING, (_go, degrees, speed), *_arms(*arms)),
    "spin-arms-RATE-ARM-ARM": lambda rate, *arms: ((_turn, "z", rate), (_tall, 0.5), *_arms(*arms)),
    "crouch-HEIGHT": lambda height: (*_SITTING, (_seated, height, 0.2, 1, 0.1)),
    "sitonground": lambda: (*_SITTING, (_seated, 0, 0, 0.1, 0.7)),
}
_SIZE = r"(?:[0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)"
_PARAMETERS = {
    "DEGREES": f"(-?{_SIZE})",
    "SPEED": f"({_SIZE})",
    "HEIGHT": f"({_SIZE})",
    # A rate of 0 has no direction, and would be met by any motion.
    "RATE": f"(-?(?=[0.]*[1-9]){_SIZE})",
    "AXIS": "([xyz])",
    "ARM": "([lm])",
}


def _terms(task: str) -> tuple[_Term, ...]:
    for form, build in _FORMS.items():
        if match := re.fullmatch(re.sub("[A-Z]+", lambda word: _PARAMETERS[word[0]], form), task):
            return build(*(text if text.isalpha() else float(text) for text in match.groups()))
    close = "".join(f"Did you mean {name}? " for name in difflib.get_close_matches(task, STANDARD_TASKS, 1))
    raise rlx.InputError(
        f"the G1 has no reward task {task!r}. {close}The forms are {', '.join(_FORMS)}. "
        "ARM is l or m, AXIS is x, y or z, and RATE is not 0; only it and DEGREES may be negative."
    )


def asked_velocity(reward: str) -> tuple[float, float] | None:
    """The forward and leftward speed that a task, or a product of tasks, asks for. None if it names no single one."""
    # In a sum or a difference, no term has the last word.
    if re.search(r"\+|(^|[\s*()])-", reward):
        return None
    asked = set()
    for factor in re.findall(r"[^\s*()]+", reward):
        with suppress(rlx.InputError):  # a number, or a function of the user's
            for function, *arguments in _terms(factor):
                if function is _rest:
                    asked.add((0.0, 0.0))
                elif function is _go:
                    angle, speed = math.radians(arguments[0]), arguments[1]
                    asked.add((round(speed * math.cos(angle), 9), round(speed * math.sin(angle), 9)))
    return asked.pop() if len(asked) == 1 else None


def compute(tasks: Sequence[str], physics: rlx.Array, reader: FeatureReader) -> rlx.Array:
    """The rewards, of shape (tasks, states)."""
    products = [_terms(task) for task in tasks]
    features = reader(physics)
    values = {term: term[0](features, *term[1:]) for term in {term for terms in products for term in terms}}
    rewards = np.empty((len(tasks), len(physics)), np.float32)
    for reward, terms in zip(rewards, products, strict=True):
        reward[:] = reduce(np.multiply, (values[term] for term in terms))
    return rewards
