"""The reward tasks. Each is a world's reward function, with values in [0, 1]."""

from collections.abc import Callable
from functools import partial

import mujoco
import numpy as np

import rlx
from rlx_control._walker import TORSO, torso_height
from rlx_world import WorldState

Reward = Callable[[mujoco.MjModel, WorldState, rlx.Array], rlx.Array]

_STANDING_HEIGHT = 1.2


def stand(model: mujoco.MjModel, state: WorldState, action: rlx.Array) -> rlx.Array:
    # The reward for height falls as a bell, to a tenth at half the standing height.
    shortfall = np.maximum(1 - torso_height(model, state) / _STANDING_HEIGHT, 0)
    return 0.75 * 0.1 ** ((2 * shortfall) ** 2) + 0.125 * (1 + np.cos(state.qpos[:, 2]))


def travel(model: mujoco.MjModel, state: WorldState, action: rlx.Array, speed: float) -> rlx.Array:
    """Move the centre of mass at this many m/s or more, in the direction of its sign."""
    return np.clip(state.subtree_linvel[:, TORSO, 0] / speed, 0, 1)


def spin(model: mujoco.MjModel, state: WorldState, action: rlx.Array, momentum: float) -> rlx.Array:
    """Roll forward with this angular momentum about the centre of mass, or more."""
    return np.clip(state.subtree_angmom[:, TORSO, 1] / momentum, 0, 1)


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
