"""The MuJoCo model behind an env, and its live state."""

import copy
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

import rlx

_FIELDS = ("qpos", "qvel", "mocap_pos", "mocap_quat")


@dataclass(frozen=True)
class Robot:
    """The arrays are those that the env steps. The model is a copy, which the viewer may edit."""

    model: mujoco.MjModel
    qpos: rlx.Array
    qvel: rlx.Array
    mocap_pos: rlx.Array
    mocap_quat: rlx.Array

    @property
    def root(self) -> int:
        """The first moving body."""
        return int(self.model.jnt_bodyid[0])

    @property
    def floats(self) -> bool:
        return bool(self.model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE)

    @property
    def roams(self) -> bool:
        """Whether it can leave any fixed view. One that slides among walls, as in a maze, is taken not to."""
        model = self.model
        slides = (model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE) & (model.jnt_limited == 0)
        walls = (model.body_weldid[model.geom_bodyid] == 0) & (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)
        return self.floats or bool(slides[model.jnt_bodyid == self.root].any() and not walls.any())

    def place(self, data: mujoco.MjData, qpos: rlx.Array | None = None) -> None:
        """Works out where the bodies are in `data`: now, or at `qpos`."""
        data.qpos[:] = self.qpos if qpos is None else qpos
        data.mocap_pos[:], data.mocap_quat[:] = self.mocap_pos, self.mocap_quat
        mujoco.mj_kinematics(self.model, data)

    def brought_here(self, qpos: rlx.Array) -> rlx.Array:
        """A floating robot's pose, at this one's place on the floor and facing its way."""
        if not self.floats:
            return qpos
        moved, half = np.array(qpos, float), (_yaw(self.qpos) - _yaw(qpos)) / 2
        moved[:2] = self.qpos[:2]
        mujoco.mju_mulQuat(moved[3:7], np.array([np.cos(half), 0, 0, np.sin(half)]), moved[3:7].copy())
        return moved

    def push(self, degrees: float, speed: float) -> None:
        """Shoves every link alike, `degrees` to the left of ahead. A free robot gains `speed`; joints may take some."""
        model, data = self.model, mujoco.MjData(self.model)
        data.qpos[:] = self.qpos
        mujoco.mj_fwdPosition(model, data)
        angle = np.radians(degrees) + (_yaw(self.qpos) if self.floats else 0)
        impulse = speed * model.body_subtreemass[self.root] * np.array([np.cos(angle), np.sin(angle), 0])
        jacobian, change = np.zeros((3, model.nv)), np.zeros((1, model.nv))
        mujoco.mj_jacSubtreeCom(model, data, jacobian, self.root)
        mujoco.mj_solveM(model, data, change, (impulse @ jacobian)[None])
        self.qvel[:] += change[0]


def robot_of(env: Any) -> Robot | None:
    """For an env with an `rlx_world.Simulator`, or one that wraps one of Gymnasium's MuJoCo envs."""
    simulator: Any = getattr(getattr(env, "world", env), "simulator", None)
    if isinstance(getattr(simulator, "model", None), mujoco.MjModel):
        return Robot(copy.copy(simulator.model), *(simulator.bind(field)[0] for field in _FIELDS))
    inner: Any = getattr(env, "unwrapped", None)
    if isinstance(getattr(inner, "data", None), mujoco.MjData):
        return Robot(copy.copy(inner.model), *(getattr(inner.data, field) for field in _FIELDS))
    return None


def _yaw(qpos: rlx.Array) -> float:
    w, x, y, z = qpos[3:7]
    return float(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))
