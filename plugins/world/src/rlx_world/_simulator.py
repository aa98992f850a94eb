"""The physics of many worlds, with no task in it."""

import weakref
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import mujoco
import numpy as np
from mujoco import batch
from numpy.typing import ArrayLike

import rlx
from rlx_world._pictures import Camera, Renderer

Ids: TypeAlias = ArrayLike | None
"""Some worlds: ascending indices or a mask of length N. None is all of them."""

Stage: TypeAlias = Literal["none", "position", "velocity", "acceleration"]

_STAGES = {"none": 0, "position": 1, "velocity": 2, "acceleration": 3}
_DIVERGENCE_WARNINGS = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADCTRL) + 1)


class Simulator:
    """N copies of one model. Each moves exactly as it would in a plain `mj_step` loop, at any thread count.

    Arrays are live and have one row per world: write `qpos`, `qvel` or `ctrl` in place, and copy what you keep.

    Args:
        model: Do not edit it afterwards, as the physics has its own copy. Use `set_parameters`.
        num_envs: N.
        threads: 0 uses `rlx.usable_cores()`.
    """

    def __init__(self, model: mujoco.MjModel, num_envs: int = 1, threads: int = 0) -> None:
        if num_envs < 1 or threads < 0:
            raise rlx.InputError(f"need at least 1 world and 0 threads, not {num_envs} and {threads}")
        _stop_default_log_file()
        self.model = model
        self.num_envs = num_envs
        self.threads = min(threads or rlx.usable_cores(), num_envs)
        needs_own_data = bool(model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_SLEEP or model.flex_ipc.any())
        self._batch = batch.Batch(model, num_envs, self.threads, needs_own_data)
        self.time: rlx.Array = self.bind("time")
        self.qpos: rlx.Array = self.bind("qpos")
        self.qvel: rlx.Array = self.bind("qvel")
        self.act: rlx.Array = self.bind("act")
        self.ctrl: rlx.Array = self.bind("ctrl")
        self._motion = self._batch.state[:, 1 : 1 + model.nq + model.nv + model.na]
        self._warnings = self._batch.warning[:, _DIVERGENCE_WARNINGS, 1]
        self._parameters: dict[str, rlx.Array] = {}
        self._renderer: Renderer | None = None

    def bind(self, field: str) -> rlx.Array:
        """A live array over any fixed-size field of `MjData`, such as `xpos`, `sensordata` or `xfrc_applied`.

        Parts of the state can be written. Derived fields are read-only, are filled from the next call on, and mean
        something only if that call computed them: otherwise they may hold another world's values.
        """
        return self._batch.bind(field)

    def step(self, substeps: int = 1, ids: Ids = None, stage: Stage = "velocity") -> rlx.Array:
        """Advances the worlds, and returns a mask of length N of those that diverged.

        Derived fields up to `stage` describe the new state, so by default link poses and velocities do. Later ones,
        such as actuator and contact forces, are those of the last substep. A world that diverged is left in the
        model's default state.
        """
        ids, failed = self._checked(ids), []
        try:
            self._batch.step(ids, substeps, _STAGES[stage])
        except batch.SimulationError as error:  # The other worlds ran to the end.
            failed = list(error.ids)
        diverged = np.zeros(self.num_envs, bool)
        # MuJoCo checks a state only as it starts a substep, so the last one is checked here. NaN fails `<=`.
        if not failed and not self._warnings.any() and np.abs(self._motion).max(initial=0) <= mujoco.mjMAXVAL:
            return diverged
        stepped = self._rows(ids)
        bounded = (np.abs(self._motion[stepped]) <= mujoco.mjMAXVAL).all(axis=1)
        diverged[stepped] = ~bounded | self._warnings[stepped].any(axis=1)
        diverged[failed] = True
        self.reset(diverged)
        self.forward(diverged, "acceleration")
        return diverged

    def forward(self, ids: Ids = None, stage: Stage = "velocity") -> None:
        """Brings derived fields up to `stage` in line with a state that was written. Time does not pass."""
        try:
            self._batch.forward(self._checked(ids), _STAGES[stage])
        except batch.SimulationError as error:
            raise rlx.RunError(str(error)) from None

    def reset(self, ids: Ids = None, keyframe: int = -1) -> None:
        """Puts worlds in the model's default state or a keyframe. Write any changes, then call `forward`."""
        self._batch.reset(self._checked(ids), keyframe, _STAGES["none"])

    def get_state(self, ids: Ids = None) -> rlx.Array:
        """A copy of each world's whole state, solver warm start included, laid out as `mjSTATE_INTEGRATION`."""
        return self._batch.state[self._rows(ids)].copy()

    def set_state(self, state: ArrayLike, ids: Ids = None, stage: Stage = "velocity") -> None:
        """Restores rows from `get_state`, and runs `forward` on them. A single row goes to each of the worlds."""
        rows = self._rows(ids)
        values = _fitted("state", state, (len(rows), self._batch.nstate))
        self.reset(rows)
        self._batch.state[rows] = values
        self.forward(rows, stage)

    def set_parameters(self, parameters: Mapping[str, ArrayLike], ids: Ids = None) -> None:
        """Gives worlds their own values of `MjModel` fields, such as `body_mass` or `opt.gravity`.

        Each value has the field's shape, after one row per world or for all alike. Constants that MuJoCo derives
        from the fields follow. The values last through resets and are part of `state_dict`.
        """
        rows = self._rows(ids)
        values = {name: _fitted(name, x, (len(rows), *self._shared(name).shape)) for name, x in parameters.items()}
        if not values:
            return
        # The first call covers every world, as a restore does, so that the two agree to the bit.
        changed = rows if self._parameters else None
        before = {name: self.get_parameter(name)[rows] for name in values}
        for name, value in values.items():
            self._parameters[name] = self._batch.expand(name)
            self._parameters[name][rows] = value
        try:
            self._batch.set_const(changed)
        except batch.SimulationError as error:
            for name, value in before.items():
                self._parameters[name][rows] = value
            self._batch.set_const(changed)
            raise rlx.InputError(f"MuJoCo refuses these values of {', '.join(values)}: {error}") from None

    def get_parameter(self, name: str) -> rlx.Array:
        """A copy of each world's value of an `MjModel` field."""
        if name in self._parameters:
            return self._parameters[name].copy()
        return np.repeat(self._shared(name)[None], self.num_envs, axis=0)

    def push(self, linear: ArrayLike, angular: ArrayLike = 0.0, ids: Ids = None, body: str | None = None) -> None:
        """Adds velocity, in the world frame, to a free body: by default the first. One row per pushed world.

        For a lasting force, write `bind("xfrc_applied")`.
        """
        free = np.flatnonzero(self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        joints = [joint for joint in free if body in (None, self.model.body(self.model.jnt_bodyid[joint]).name)]
        if not joints:
            raise rlx.InputError(f"a push needs a free joint, and the model has none{f' on {body!r}' if body else ''}")
        position, velocity = self.model.jnt_qposadr[joints[0]], self.model.jnt_dofadr[joints[0]]
        rows = self._rows(ids)
        kick, spin = _fitted("linear", linear, (len(rows), 3)), _fitted("angular", angular, (len(rows), 3))
        # A free joint's angular velocity is in the body's frame, so turn it by the inverse orientation.
        quaternion = self.qpos[rows, position + 3 : position + 7]
        twice = 2 * _cross(spin, quaternion[:, 1:])
        local_spin = spin + quaternion[:, :1] * twice + _cross(twice, quaternion[:, 1:])
        self.qvel[rows, velocity : velocity + 6] += np.concatenate([kick, local_spin], axis=1)

    def energy(self) -> tuple[rlx.Array, rlx.Array]:
        """Each world's kinetic and potential energy in joules. Meant for checking a model: it is not threaded."""
        model, data = self._batch.get_model(0), mujoco.MjData(self.model)
        energies = np.empty((2, self.num_envs))
        for index in range(self.num_envs):
            self._batch.get_model(index, model)
            self._batch.get_data(index, data)
            mujoco.mj_fwdPosition(model, data)
            mujoco.mj_energyPos(model, data)
            mujoco.mj_energyVel(model, data)
            energies[:, index] = data.energy
        return energies[1], energies[0]

    def picture(
        self,
        index: int = 0,
        width: int = 480,
        height: int = 360,
        camera: Camera | str | None = None,
        paths: Sequence[rlx.Array] = (),
    ) -> rlx.Array:
        """One world as RGB bytes of shape (height, width, 3). `camera` may name one of the model's own.

        `paths` are drawn on the floor, in orange and white by turns. Each has rows of x, y and optionally z.
        """
        if not 0 <= index < self.num_envs:
            raise rlx.InputError(f"there is no world {index}: they are numbered 0 to {self.num_envs - 1}")
        if self._renderer is None or self._renderer.size != (width, height):
            self.close()
            self._renderer = Renderer(self.model, width, height)
            self._close_renderer = weakref.finalize(self, self._renderer.close)
        self._batch.get_model(index, self._renderer.model)
        self._batch.get_data(index, self._renderer.data)
        return self._renderer.render(camera or Camera(), paths)

    def state_dict(self) -> rlx.State:
        """Every world's state and parameters."""
        return {"state": self._batch.state, "parameters": dict(self._parameters)}

    def load_state_dict(self, state: rlx.State) -> None:
        """Restores a `state_dict`. Derived fields are then current up to the velocity stage."""
        if (saved := np.shape(state["state"])) != (own := self._batch.state.shape):
            raise rlx.InputError(f"the model or the number of worlds differs: the saved shape is {saved}, not {own}")
        self.set_parameters({name: self._shared(name) for name in self._parameters} | state["parameters"])
        self.set_state(state["state"])

    def close(self) -> None:
        """Releases the OpenGL context, if a picture was taken."""
        if self._renderer is not None:
            self._close_renderer()
            self._renderer = None

    def _rows(self, ids: Ids) -> rlx.Array:
        return world_indices(ids, self.num_envs)

    def _checked(self, ids: Ids) -> rlx.Array | None:
        return None if ids is None else self._rows(ids)

    def _shared(self, name: str) -> rlx.Array:
        if name not in batch.MODEL_FIELDS:
            raise rlx.InputError(f"{name!r} is not a field of MjModel that can differ between worlds")
        return np.asarray(getattr(self.model.opt, name[4:]) if name.startswith("opt.") else getattr(self.model, name))


def world_indices(ids: Ids, num_envs: int) -> rlx.Array:
    """`ids` as ascending indices."""
    if ids is None:
        return np.arange(num_envs)
    given = np.asarray(ids)
    if given.dtype == bool and given.shape == (num_envs,):
        return np.flatnonzero(given)
    if given.shape == (0,):
        return np.zeros(0, int)
    integers = given.ndim == 1 and given.dtype.kind in "iu"
    if not (integers and given[0] >= 0 and given[-1] < num_envs and (given[1:] > given[:-1]).all()):
        raise rlx.InputError(
            f"ids must be a mask of length {num_envs} or ascending indices from 0 to {num_envs - 1}, not {given}"
        )
    return given


def _fitted(name: str, value: ArrayLike, shape: tuple[int, ...]) -> rlx.Array:
    # A copy, since the value may be a live view of what is about to be overwritten.
    array = np.array(value, float)
    if not np.isfinite(array).all():
        raise rlx.InputError(f"{name} holds values that are not finite")
    if array.ndim and array.shape not in (shape, shape[1:], (1, *shape[1:])):
        raise rlx.InputError(f"{name} must have shape {shape} or {shape[1:]}, not {array.shape}")
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _cross(a: rlx.Array, b: rlx.Array) -> rlx.Array:
    """Row by row. On the few rows of a push, `np.cross` spends most of its time checking its arguments."""
    products = a[:, :, None] * b[:, None]
    return products[:, (1, 2, 0), (2, 0, 1)] - products[:, (2, 0, 1), (1, 2, 0)]


def _stop_default_log_file() -> None:
    """MuJoCo would leave a log in the current folder at the first warning. It still prints them."""
    config = mujoco.MjLogConfig.get()
    if config.logto_file and config.logfile == "MUJOCO_LOG.TXT":
        config.logto_file = False
        config.set()
