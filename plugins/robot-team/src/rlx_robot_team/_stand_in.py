"""A quick stand-in for the physics: a linear model of how the robot answers to commands, fitted to its own walks.

A move is what one step changes: the distances forward and to the left in the robot's frame, and the angle turned.
"""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

import rlx
from rlx_robot_team._robots import Robots, Simulated, Track
from rlx_robot_team._steering import steer
from rlx_robot_team._walker import Walker

FALLEN_HEIGHT = 0.5
"""As a share of the standing height."""

# Enough steps to hold a stride, whose sway is most of what the commands do not explain.
_REMEMBERED = 4
_RIDGE = 0.03
_NEW_ACTION_CHANCE, _STANDING_SHARE, _MOST_JITTER = 0.12, 0.15, 0.4
_MOMENTS = np.linspace(0, 1, 4)[:, None]


@dataclass(frozen=True)
class Response:
    """The next move is `features @ weights`, plus one of the `errors` that the fit left, drawn at random."""

    weights: rlx.Array
    errors: rlx.Array


class Memory:
    """The last commands and moves of each robot, the newest first."""

    def __init__(self, count: int) -> None:
        self.commands, self.moves = np.zeros((2, count, _REMEMBERED, 3))

    def features(self, walker: Walker, commands: rlx.Array) -> rlx.Array:
        past = np.concatenate([self.commands, self.moves], axis=1).reshape(len(commands), -1)
        return np.column_stack([walker.grid.weights(commands), past])

    def add(self, commands: rlx.Array, moves: rlx.Array) -> None:
        self.commands = np.concatenate([commands[:, None], self.commands[:, :-1]], axis=1)
        self.moves = np.concatenate([moves[:, None], self.moves[:, :-1]], axis=1)


def fit(walker: Walker, robots: Robots, count: int, steps: int) -> Response:
    """Steers `count` robots at random, some smoothly and some not, and fits their moves by ridge regression."""
    rng, memory = np.random.default_rng(0), Memory(count)
    robots.place(np.zeros(count, complex), np.zeros(count))
    action, jitter = np.zeros(count, complex), _MOST_JITTER * rng.random(count) ** 2
    is_up, features, moves = np.ones(count, bool), [], []
    for step in range(steps):
        fresh = rng.uniform(0, 1.5, count) * np.exp(2j * np.pi * rng.random(count))
        fresh *= rng.random(count) > _STANDING_SHARE
        action = np.where((rng.random(count) < _NEW_ACTION_CHANCE) | (step == 0), fresh, action)
        commands = steer(action + jitter * (rng.normal(size=(count, 2)) @ (1, 1j)), robots.heading, walker.speeds)
        track = robots.walk(commands)
        shift = (track.position[-1] - track.position[0]) * np.exp(-1j * track.heading[0])
        move = np.column_stack([shift.real, shift.imag, np.angle(np.exp(1j * (track.heading[-1] - track.heading[0])))])
        is_up &= track.height.min(axis=0) >= FALLEN_HEIGHT
        features.append(memory.features(walker, commands)[is_up])
        moves.append(move[is_up])
        memory.add(commands, move)
    inputs, targets = np.concatenate(features), np.concatenate(moves)
    if not len(inputs):
        raise rlx.InputError("env.run: its robots all fell in their first step, so no stand-in can be fitted to them")
    weights = np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets)
    return Response(weights, targets - inputs @ weights)


@lru_cache(maxsize=2)
def measure(walker: Walker, count: int, steps: int, control_steps: int) -> Response:
    """The response of the robot in the physics. It is the same for every seed of the team."""
    with closing(Simulated(walker, count, control_steps, seed=0)) as robots:
        return fit(walker, robots, count, steps)


class StandIn(Robots):
    """Moves as the measured robots did, pushes included, but never falls."""

    def __init__(self, walker: Walker, measured: int, steps: int, control_steps: int, seed: int) -> None:
        self._walker, self._trial = walker, (measured, steps, control_steps)
        self._rng = np.random.default_rng(seed)

    @cached_property
    def _response(self) -> Response:
        """Measured on first use, as a resumed run brings its own."""
        return measure(self._walker, *self._trial)

    def place(self, position: rlx.Array, heading: rlx.Array) -> None:
        self.position, self.heading, self._memory = position, heading, Memory(len(position))

    def walk(self, commands: rlx.Array) -> Track:
        moves = self._memory.features(self._walker, commands) @ self._response.weights
        moves += self._rng.choice(self._response.errors, len(moves))
        self._memory.add(commands, moves)
        position = self.position + _MOMENTS * (moves[:, 0] + 1j * moves[:, 1]) * np.exp(1j * self.heading)
        heading = self.heading + _MOMENTS * moves[:, 2]
        self.position, self.heading = position[-1], heading[-1]
        return Track(position, heading, np.ones(heading.shape))

    def physics(self) -> rlx.Array:
        return self._walker.standing_at(self.position, self.heading)

    def state_dict(self) -> rlx.State:
        return {
            "response": {"weights": self._response.weights, "errors": self._response.errors},
            "places": np.stack([self.position.real, self.position.imag, self.heading]),
            "memory": np.stack([self._memory.commands, self._memory.moves]),
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: rlx.State) -> None:
        self._response = Response(**{name: array.copy() for name, array in state["response"].items()})
        x, y, heading = state["places"].copy()
        self.place(x + 1j * y, heading)
        self._memory.commands, self._memory.moves = state["memory"].copy()
        self._rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        """It holds nothing."""
