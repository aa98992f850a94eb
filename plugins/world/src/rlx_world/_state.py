"""The arrays that reward, termination and observation functions see."""

from collections.abc import Mapping

import mujoco
import numpy as np
from mujoco import batch

import rlx

WRITABLE_FIELDS = frozenset(
    {"time", "qpos", "qvel", "act", "history", "qacc_warmstart", "plugin_state", "plastic"}
    | {"ctrl", "qfrc_applied", "xfrc_applied", "eq_active", "mocap_pos", "mocap_quat", "userdata"}
)
"""The fields that make up the state, as opposed to those derived from it."""


class WorldState:
    """Read-only fields of `MjData`, such as `qpos`, `xpos` or `sensordata`, each with one row per world.

    A world computes only the derived fields that its functions read when it first tries them out.
    """

    def __init__(self, fields: Mapping[str, rlx.Array], rows: rlx.Array | None = None) -> None:
        self._fields = fields
        self._rows = rows

    def __getattr__(self, name: str) -> rlx.Array:
        if name not in batch.DATA_FIELDS:
            raise AttributeError(f"{name!r} is not a fixed-size field of MjData")
        value = self._read(name).view()
        value.flags.writeable = False
        setattr(self, name, value)
        return value

    def _read(self, name: str) -> rlx.Array:
        if name not in self._fields:
            raise rlx.InputError(
                f"a function read state.{name}, but not when the world first tried it out, so it was not computed: "
                "read the field on every call, outside any `if`"
            )
        return self._fields[name] if self._rows is None else self._fields[name][self._rows]


class TrialState(WorldState):
    """Copies of a model's starting state, which note what is read from them."""

    def __init__(self, model: mujoco.MjModel, keyframe: int, num_envs: int) -> None:
        self._data = mujoco.MjData(model)
        self._num_envs = num_envs
        self.fields_read: set[str] = set()
        if keyframe >= 0:
            mujoco.mj_resetDataKeyframe(model, self._data, keyframe)
        mujoco.mj_forward(model, self._data)

    def _read(self, name: str) -> rlx.Array:
        self.fields_read.add(name)
        return np.repeat(np.asarray(getattr(self._data, name))[None], self._num_envs, axis=0)
