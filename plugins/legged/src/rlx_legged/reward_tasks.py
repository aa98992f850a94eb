"""The reward tasks of BFM-Zero (arXiv 2511.04131), with any numbers in their names.

A task is a product of terms, each in [0, 1]. Tasks share most of them, so each is computed once.
"""

import difflib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

import rlx
from rlx_legged._observations import velocity_at
from rlx_legged._poser import Poser
from rlx_legged._robot import Robot

TASK_STEPS = 500

_STANDING_SPEED = 0.01


@dataclass(frozen=True)
class Features:
    """All that the rewards read of some states. The states are the last axis."""

    height: rlx.Array
    """Of the base."""
    yaw: rlx.Array
    """Of the base."""
    axis_heights: rlx.Array
    """The world's z component of each axis of the base."""
    velocity: rlx.Array
    """Of the centre of mass of the torso and all that it carries, in the world's frame."""
    spin: rlx.Array
    """Of the torso, in its own frame."""
    up: rlx.Array
    """The torso's z axis."""
    link_heights: rlx.Array
    """Of the links that the tasks watch."""


class FeatureReader:
    """Computes the features of any number of physics states."""

    def __init__(self, poser: Poser, robot: Robot, watched: Sequence[str]) -> None:
        self._poser, model = poser, poser.simulator.model
        self._fields = [poser.simulator.bind(name) for name in ("xpos", "xmat", "xipos", "cvel", "subtree_com")]
        self._base, self._torso = model.body(robot.links[0]).id, model.body(robot.torso).id
        self._watched = [model.body(name).id for name in watched]
        self._upper_body = [self._torso]
        for body in range(self._torso + 1, model.nbody):
            if model.body_parentid[body] in self._upper_body:
                self._upper_body.append(body)
        self._shares = model.body_mass[self._upper_body] / model.body_mass[self._upper_body].sum()

    def __call__(self, physics: rlx.Array) -> Features:
        parts = [self._read(len(states)) for states in self._poser.chunks(physics)]
        return Features(*(np.concatenate(feature, axis=-1) for feature in zip(*parts, strict=True)))

    def _read(self, count: int) -> tuple[rlx.Array, ...]:
        xpos, xmat, xipos, cvel, centres = (field[:count] for field in self._fields)
        base, torso = (xmat[:, body].reshape(-1, 3, 3).copy() for body in (self._base, self._torso))
        levers, motion = (xipos[:, self._upper_body] - centres[:, self._base, None]).T, cvel[:, self._upper_body].T
        return (
            xpos[:, self._base, 2].copy(),
            np.arctan2(base[:, 1, 0], base[:, 0, 0]),
            base[:, 2].T,
            self._shares @ velocity_at(levers, motion[:3], motion[3:]),
            np.einsum("nij,ni->jn", torso, cvel[:, self._torso, :3]),
            torso[:, :, 2].T,
            xpos[:, self._watched, 2].T,
        )


def _outside(x: rlx.Array, low: float, high: float) -> rlx.Array:
    return np.maximum(np.maximum(low - x, x - high), 0)


def ramp(x: rlx.Array, low: float, high: float, margin: float, at_margin: float = 0) -> rlx.Array:
    """1 between `low` and `high`, falling in a straight line to `at_margin` one margin outside, and on to 0."""
    return np.maximum(1 - (1 - at_margin) / max(margin, 1e-12) * _outside(x, low, high), 0)


def _still(vectors: rlx.Array, margin: float) -> rlx.Array:
    return np.exp(np.log(0.1) / margin**2 * vectors**2).mean(axis=0)


def tall(features: Features, height: float) -> rlx.Array:
    return ramp(features.height, height, np.inf, height, 0.01)


def at_height(features: Features, height: float) -> rlx.Array:
    return ramp(features.height, 0.95 * height, 1.05 * height, height / 2, 0.01)


def _upright(features: Features, axis: tuple[float, ...]) -> rlx.Array:
    return ramp(np.square(features.up - np.array(axis)[:, None]).sum(axis=0), 0, 0.1, 3)


def at_rest(features: Features, axes: int, margin: float) -> rlx.Array:
    return _still(features.velocity[:axes], margin) * _still(features.spin, 0.1)


def going(features: Features, degrees: float, wanted: float) -> rlx.Array:
    if wanted <= _STANDING_SPEED:
        return at_rest(features, 2, 0.2)
    x, y, _ = features.velocity
    speed, heading = np.hypot(x, y), features.yaw + np.radians(degrees)
    pace = 0.5 ** np.square(_outside(speed, 0.9 * wanted, 1.1 * wanted) / (wanted / 2))
    cosine = np.divide(x * np.cos(heading) + y * np.sin(heading), speed, out=np.ones_like(speed), where=speed > 0)
    return (5 * pace + 1) / 6 * (1 + cosine.clip(-1, 1)) / 2


def turning(features: Features, axis: str, rate: float) -> rlx.Array:
    index, size = "xyz".index(axis), abs(rate)
    aligned = ramp(features.axis_heights[index], *((0.9, np.inf) if axis == "z" else (-0.1, 0.1)), 0.9)
    return ramp(np.sign(rate) * features.spin[index], size, size + 5, size / 2) * aligned


Term: TypeAlias = tuple[Any, ...]
"""A function of the features, and its further arguments."""
Forms: TypeAlias = Mapping[str, Callable[..., tuple[Term, ...]]]
"""From the form of a name to a function that gives the terms for its parameters."""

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


@dataclass(frozen=True)
class Tasks:
    forms: Forms
    standard: tuple[str, ...]
    watched: tuple[str, ...] = ()
    """The links whose heights the terms read."""
    height_terms: tuple[Callable[..., rlx.Array], ...] = (at_height,)
    """Those whose first argument is a height that the base should keep."""

    def compute(self, tasks: Sequence[str], physics: rlx.Array, reader: FeatureReader) -> rlx.Array:
        """The rewards, of shape (tasks, states)."""
        products = [self._terms(task) for task in tasks]
        features = reader(physics)
        values = {term: term[0](features, *term[1:]) for term in {term for terms in products for term in terms}}
        rewards = np.empty((len(tasks), len(physics)), np.float32)
        for reward, terms in zip(rewards, products, strict=True):
            reward[:] = reduce(np.multiply, (values[term] for term in terms))
        return rewards

    def targets(self, task: str) -> dict[str, float]:
        """The speeds, the rate of turning and the height that a task asks for."""
        targets = {}
        for function, *arguments in self._terms(task):
            if function in (at_rest, going):
                angle, speed = (math.radians(arguments[0]), arguments[1]) if function is going else (0.0, 0.0)
                targets["forward_speed"] = round(speed * math.cos(angle), 9)
                targets["sideways_speed"] = round(speed * math.sin(angle), 9)
            elif function is turning and arguments[0] == "z":
                targets["turn_rate"] = arguments[1]
            elif function in self.height_terms:
                targets["height"] = float(arguments[0])
        return targets

    def _terms(self, task: str) -> tuple[Term, ...]:
        for form, build in self.forms.items():
            if match := re.fullmatch(re.sub("[A-Z]+", lambda word: _PARAMETERS[word[0]], form), task):
                return build(*(text if text.isalpha() else float(text) for text in match.groups()))
        close = "".join(f"Did you mean {name}? " for name in difflib.get_close_matches(task, self.standard, 1))
        arms = "ARM is l or m, " if "ARM" in "".join(self.forms) else ""
        raise rlx.InputError(
            f"the robot has no reward task {task!r}. {close}The forms are {', '.join(self.forms)}. "
            f"{arms}AXIS is x, y or z, and RATE is not 0; only it and DEGREES may be negative."
        )


def standing_terms(robot: Robot) -> tuple[Term, Term]:
    return (tall, 0.5 * robot.size), (_upright, robot.torso_up)


def common_tasks(robot: Robot) -> Tasks:
    """Moving, turning and keeping low, which any robot can."""
    high, upright = standing_terms(robot)
    forms: Forms = {
        "move-ego-DEGREES-SPEED": lambda *motion: (high, upright, (going, *motion)),
        "move-ego-lowHEIGHT-DEGREES-SPEED": lambda height, *motion: ((at_height, height), upright, (going, *motion)),
        "rotate-AXIS-RATE-HEIGHT": lambda axis, rate, height: ((turning, axis, rate), (tall, height)),
    }
    motions = ("0-0", "0-0.5", "0-1", "0-1.5", "90-0.3", "180-0.3", "-90-0.3", f"low{0.75 * robot.height:.2f}-0-0")
    turns = (f"rotate-z-{rate}-{high[1]:.2f}" for rate in (1, -1))
    return Tasks(forms, (*(f"move-ego-{motion}" for motion in motions), *turns))
