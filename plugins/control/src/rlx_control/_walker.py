"""What the walker observes, and how it starts. Its `qpos` is z, x and pitch, then each leg's hip, knee and ankle."""

from typing import Any

import mujoco
import numpy as np

import rlx
from rlx_world import WorldState

TORSO = 1


def torso_height(model: mujoco.MjModel, state: WorldState) -> rlx.Array:
    return model.body_pos[TORSO, 2] + state.qpos[:, 0]


def observe(model: mujoco.MjModel, state: WorldState) -> rlx.Array:
    """The cosine and sine of each body's pitch, the torso's height, and `qvel`."""
    # In a plane, angles add up along a leg, which saves a pass of the engine. The legs' joints turn about -y.
    rows, torso = len(state.qpos), state.qpos[:, 2:3]
    legs = state.qpos[:, 3:].reshape(rows, 2, 3).cumsum(axis=2).reshape(rows, 6)
    pitches = np.concatenate([torso, torso - legs], axis=1)
    obs = np.empty((rows, 24), np.float32)
    obs[:, 0:14:2], obs[:, 1:14:2] = np.cos(pitches), np.sin(pitches)
    obs[:, 14], obs[:, 15:] = torso_height(model, state), state.qvel
    return obs


def reset(model: mujoco.MjModel, qpos: rlx.Array, qvel: rlx.Array, random: Any) -> tuple[rlx.Array, rlx.Array]:
    """At rest and at standing height, with any pitch and any angles of the joints."""
    qpos[:, 2] = random.uniform(-np.pi, np.pi)
    qpos[:, 3:] = random.uniform(*model.jnt_range[3:].T)
    return qpos, qvel
