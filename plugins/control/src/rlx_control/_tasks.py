"""The observations, starts and rewards, as functions of a world. Rewards lie in [0, 1].

The walker's `qpos` is z, x and pitch, then each leg's hip, knee and ankle. The cheetah's begins with x, z and pitch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import mujoco
import numpy as np

import rlx
from rlx_world import Simulator, WorldState

Reward = Callable[[mujoco.MjModel, WorldState, rlx.Array], rlx.Array]

_TORSO, _STANDING_HEIGHT, _SETTLING_STEPS = 1, 1.2, 200


def torso_height(model: mujoco.MjModel, state: WorldState) -> rlx.Array:
    return model.body_pos[_TORSO, 2] + state.qpos[:, 0]


def observe_walker(model: mujoco.MjModel, state: WorldState) -> rlx.Array:
    """The cosine and sine of each body's pitch, the torso's height, and `qvel`."""
    # In a plane, angles add up along a leg, which saves a pass of the engine. The legs' joints turn about -y.
    rows, torso = len(state.qpos), state.qpos[:, 2:3]
    legs = state.qpos[:, 3:].reshape(rows, 2, 3).cumsum(axis=2).reshape(rows, 6)
    pitches = np.concatenate([torso, torso - legs], axis=1)
    obs = np.empty((rows, 24), np.float32)
    obs[:, 0:14:2], obs[:, 1:14:2] = np.cos(pitches), np.sin(pitches)
    obs[:, 14], obs[:, 15:] = torso_height(model, state), state.qvel
    return obs


def reset_walker(model: mujoco.MjModel, qpos: rlx.Array, qvel: rlx.Array, random: Any) -> Any:
    """At rest and at standing height, with any pitch and any angles of the joints."""
    qpos[:, 2] = random.uniform(-np.pi, np.pi)
    qpos[:, 3:] = random.uniform(*model.jnt_range[3:].T)
    return qpos, qvel


def observe_cheetah(model: mujoco.MjModel, state: WorldState) -> rlx.Array:
    """`qpos` without x, and `qvel`."""
    return np.concatenate([state.qpos[:, 1:], state.qvel], axis=1, dtype=np.float32)


def reset_cheetah(model: mujoco.MjModel, qpos: rlx.Array, qvel: rlx.Array, random: Any) -> Any:
    """As it has settled, without control, from any angles of the joints."""
    simulator = Simulator(model, len(qpos), threads=1)
    simulator.qpos[:, 3:] = random.uniform(*model.jnt_range[3:].T)
    simulator.step(_SETTLING_STEPS, stage="none")
    return simulator.qpos.copy(), simulator.qvel.copy()


def stand(model: mujoco.MjModel, state: WorldState, action: rlx.Array) -> rlx.Array:
    # The reward for height falls as a bell, to a tenth at half the standing height.
    shortfall = np.maximum(1 - torso_height(model, state) / _STANDING_HEIGHT, 0)
    return 0.75 * 0.1 ** ((2 * shortfall) ** 2) + 0.125 * (1 + np.cos(state.qpos[:, 2]))


def travel(model: mujoco.MjModel, state: WorldState, action: rlx.Array, speed: float) -> rlx.Array:
    """Move the centre of mass at this many m/s or more, in the direction of its sign."""
    return np.clip(state.subtree_linvel[:, _TORSO, 0] / speed, 0, 1)


def spin(model: mujoco.MjModel, state: WorldState, action: rlx.Array, momentum: float) -> rlx.Array:
    """Roll forward with this angular momentum about the centre of mass, or more."""
    return np.clip(state.subtree_angmom[:, _TORSO, 1] / momentum, 0, 1)


def _while_standing(motion: Reward) -> Reward:
    return lambda *arguments: stand(*arguments) * (5 * motion(*arguments) + 1) / 6


WALKER: dict[str, Reward] = {
    "stand": stand,
    "walk": _while_standing(partial(travel, speed=1)),
    "run": _while_standing(partial(travel, speed=8)),
    "spin": partial(spin, momentum=10),
    "flip": _while_standing(partial(spin, momentum=5)),
}
CHEETAH: dict[str, Reward] = {
    "walk": partial(travel, speed=2),
    "run": partial(travel, speed=10),
    "walk_backward": partial(travel, speed=-2),
    "run_backward": partial(travel, speed=-10),
}
