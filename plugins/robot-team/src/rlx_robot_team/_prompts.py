"""From a command to a prompt. Reward inference runs once, for a grid of commands."""

from typing import Any

import numpy as np

import rlx
from rlx_robot_team._steering import CommandGrid

# The errors at which a reward falls to 1/e, in spacings of the grid, in standing heights and in radians.
_VELOCITY_TOLERANCE, _HEIGHT_TOLERANCE, _POSE_TOLERANCE = 0.6, 0.15, 1.0
_NEGLIGIBLE_EXPONENT = 40


class WalkingPrompts:
    """Interpolates the grid's prompts. If they all have one length, as FB's do, the result has it too."""

    def __init__(self, agent: rlx.TakesPrompts, env: Any, grid: CommandGrid) -> None:
        states = agent.visited_states()
        if not len(states):
            if not env.spec.demonstration_groups:
                raise rlx.InputError("it has kept no states and has no motions, so no prompt can be inferred from it")
            states = np.concatenate([clip.physics for clip in env.demonstrations()])
        self._grid = grid
        self._prompts = agent.reward_prompts(env.observe_physics(states), _rewards(env, states, grid))
        lengths = np.linalg.norm(self._prompts, axis=1)
        self._length = lengths[0] if np.allclose(lengths, lengths[0], rtol=1e-4) else None

    def __call__(self, commands: rlx.Array) -> rlx.Array:
        mixed = self._grid.weights(commands) @ self._prompts
        if self._length:
            mixed *= self._length / np.linalg.norm(mixed, axis=1, keepdims=True)
        return mixed.astype(np.float32)


def _rewards(env: Any, states: rlx.Array, grid: CommandGrid) -> rlx.Array:
    """For each command and state: for moving at that velocity, upright and in the usual pose."""
    errors = env.heading_velocity(states) - grid.commands[:, None]
    miss = np.square(errors / (_VELOCITY_TOLERANCE * grid.spacing)).sum(axis=2)
    miss += np.square((env.relative_height(states) - 1) / _HEIGHT_TOLERANCE)
    # Without this, the rarer commands come with raised arms, or whatever else the robot happened to do.
    poses = env.pose(states)
    miss += np.square((poses - np.median(poses, axis=0)) / _POSE_TOLERANCE).sum(axis=1)
    # The best state earns 1, so a command that the robot never met gets the nearest thing that it did.
    miss -= miss.min(axis=1, keepdims=True)
    return np.where(miss < _NEGLIGIBLE_EXPONENT, np.exp(-miss), 0).astype(np.float32)
