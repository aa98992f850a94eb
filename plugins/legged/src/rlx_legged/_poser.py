"""Computes the kinematics of any number of stored physics states."""

import copy
from collections.abc import Iterator

import mujoco
import numpy as np

import rlx
from rlx_world import Simulator

_CHUNK = 512


class Poser:
    """Its worlds are put in states and never stepped, so they need no contacts."""

    def __init__(self, model: mujoco.MjModel, threads: int) -> None:
        model = copy.copy(model)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        self.simulator = Simulator(model, _CHUNK, threads)

    def chunks(self, physics: rlx.Array) -> Iterator[rlx.Array]:
        """Yields a part of the states at a time, and at least one, while the simulator's first worlds are in them."""
        simulator = self.simulator
        for start in range(0, len(physics) or 1, _CHUNK):
            states = physics[start : start + _CHUNK].astype(np.float64)
            simulator.qpos[: len(states)], simulator.qvel[: len(states)] = np.hsplit(states, [simulator.model.nq])
            simulator.forward(np.arange(len(states)))
            yield states

    def positions(self, physics: rlx.Array, bodies: list[int]) -> rlx.Array:
        """Of shape (states, bodies, 3)."""
        xpos = self.simulator.bind("xpos")
        return np.concatenate([xpos[: len(states), bodies] for states in self.chunks(physics)])
