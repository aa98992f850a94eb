"""A surrogate model of a walking robot: linear in its last commands and moves, and fitted to the physics.

A move is what one step changes: the distances forward and to the left in the robot's frame, and the angle turned.
"""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property, lru_cache

import numpy as np

import rlx
from rlx_robot_team._robots import FALLEN_HEIGHT, Robots, Trajectory
from rlx_robot_team._steering import steer
from rlx_robot_team._walker import Walker

# Enough steps to hold a stride, whose sway is most of what the commands do not explain.
_HISTORY_STEPS = 4
_RIDGE = 0.03
_NEW_ACTION_CHANCE, _STANDING_SHARE, _MOST_JITTER = 0.12, 0.15, 0.4
_MOMENTS = np.linspace(0, 1, 4)[:, None]


class Surrogate:
    """Moves as the measured robots did, pushes included, but never falls. It has the methods of `Robots`."""

    def __init__(self, walker: Walker, fit: Callable[[], dict[str, rlx.Array]], seed: int) -> None:
        self._walker, self._fit, self._rng = walker, fit, np.random.default_rng(seed)

    @cached_property
    def _model(self) -> dict[str, rlx.Array]:
        """Fitted on first use, as a resumed run brings its own."""
        return self._fit()

    def place(self, position: rlx.Array, heading: rlx.Array) -> None:
        self.position, self.heading = position, heading
        self._history = np.zeros((2, len(position), _HISTORY_STEPS, 3))

    def walk(self, commands: rlx.Array) -> Trajectory:
        moves = _features(self._walker, commands, self._history) @ self._model["weights"]
        moves += self._rng.choice(self._model["errors"], len(moves))
        self._history = _extended(self._history, commands, moves)
        position = self.position + _MOMENTS * (moves[:, 0] + 1j * moves[:, 1]) * np.exp(1j * self.heading)
        heading = self.heading + _MOMENTS * moves[:, 2]
        self.position, self.heading = position[-1], heading[-1]
        return Trajectory(position, heading, np.ones(heading.shape))

    @property
    def physics(self) -> rlx.Array:
        return self._walker.standing_at(self.position, self.heading)

    def state_dict(self) -> rlx.State:
        places = np.stack([self.position.real, self.position.imag, self.heading])
        return {
            "response": self._model,
            "places": places,
            "memory": self._history,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: rlx.State) -> None:
        self._model = {name: array.copy() for name, array in state["response"].items()}
        x, y, self.heading = state["places"].copy()
        self.position, self._history = x + 1j * y, state["memory"].copy()
        self._rng.bit_generator.state = state["rng"]


def _features(walker: Walker, commands: rlx.Array, history: rlx.Array) -> rlx.Array:
    return np.column_stack([walker.grid.weights(commands), np.hstack(list(history)).reshape(len(commands), -1)])


def _extended(history: rlx.Array, commands: rlx.Array, moves: rlx.Array) -> rlx.Array:
    """A history holds the commands and the moves of each robot, the newest first."""
    return np.concatenate([np.stack([commands, moves])[:, :, None], history[:, :, :-1]], axis=2)


@lru_cache(maxsize=2)
def fit_surrogate(walker: Walker, count: int, steps: int, control_steps: int) -> dict[str, rlx.Array]:
    """Steers robots at random, some smoothly and some not, and fits their moves by ridge regression.

    Gives the weights, and the residuals, which serve as noise. They are the same for every seed of the team.
    """
    rng, history = np.random.default_rng(0), np.zeros((2, count, _HISTORY_STEPS, 3))
    action, jitter = np.zeros(count, complex), _MOST_JITTER * rng.random(count) ** 2
    is_up, features, moves = np.ones(count, bool), [], []
    with closing(walker.make_env(0, count)) as env:
        robots = Robots(walker, env, control_steps)
        robots.place(np.zeros(count, complex), np.zeros(count))
        for step in range(steps):
            fresh = rng.uniform(0, 1.5, count) * np.exp(2j * np.pi * rng.random(count))
            fresh *= rng.random(count) > _STANDING_SHARE
            action = np.where((rng.random(count) < _NEW_ACTION_CHANCE) | (step == 0), fresh, action)
            commands = steer(action + jitter * (rng.normal(size=(count, 2)) @ (1, 1j)), robots.heading, walker.speeds)
            position, heading, height, _ = robots.walk(commands)
            shift = (position[-1] - position[0]) * np.exp(-1j * heading[0])
            move = np.column_stack([shift.real, shift.imag, np.angle(np.exp(1j * (heading[-1] - heading[0])))])
            is_up &= height.min(axis=0) >= FALLEN_HEIGHT
            features.append(_features(walker, commands, history)[is_up])
            moves.append(move[is_up])
            history = _extended(history, commands, move)
    inputs, targets = np.concatenate(features), np.concatenate(moves)
    if not len(inputs):
        raise rlx.InputError("env.run: its robots all fell in their first step, so no surrogate model can be fitted")
    weights = np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets)
    return {"weights": weights, "errors": targets - inputs @ weights}
