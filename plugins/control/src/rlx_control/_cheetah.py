"""What the cheetah observes, and how it starts. Its `qpos` is x, z and pitch, then the joints of its legs."""

from typing import Any

import mujoco
import numpy as np

import rlx
from rlx_world import Simulator, WorldState

_SETTLING_STEPS = 200


def observe(model: mujoco.MjModel, state: WorldState) -> rlx.Array:
    """`qpos` without x, and `qvel`."""
    return np.concatenate([state.qpos[:, 1:], state.qvel], axis=1, dtype=np.float32)


def reset(model: mujoco.MjModel, qpos: rlx.Array, qvel: rlx.Array, random: Any) -> tuple[rlx.Array, rlx.Array]:
    """As it has settled, without control, from any angles of the joints."""
    simulator = Simulator(model, len(qpos), threads=1)
    simulator.qpos[:, 3:] = random.uniform(*model.jnt_range[3:].T)
    simulator.step(_SETTLING_STEPS, stage="none")
    return simulator.qpos.copy(), simulator.qvel.copy()
