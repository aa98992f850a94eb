"""Many worlds that run episodes of one task."""

import logging
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
import pydantic
from numpy.typing import ArrayLike

import rlx
from rlx_world._classic import CartPole, DoublePendulum, Pendulum
from rlx_world._disturbances import Pusher, draw_parameters
from rlx_world._maze import Maze
from rlx_world._migration import Format2
from rlx_world._pictures import Camera
from rlx_world._simulator import Ids, Simulator, world_indices
from rlx_world._state import WRITABLE_FIELDS, WorldState
from rlx_world._streams import Streams
from rlx_world._task import FUNCTION_KEYS, Task
from rlx_world._user_model import UserModel

TASKS: dict[str, type[Task]] = {
    "mujoco": UserModel,
    "pendulum": Pendulum,
    "double_pendulum": DoublePendulum,
    "cartpole": CartPole,
    "maze": Maze,
}
_log = logging.getLogger("rlx_world")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a step led to, with one row per stepped world. The world never changes these arrays afterwards."""

    obs: rlx.Array
    """What to act on next. Where a world was reset, the first observation of its new episode."""
    next_obs: rlx.Array
    """What the action led to. The same object as `obs` if no world was reset."""
    reward: rlx.Array
    terminated: rlx.Array
    truncated: rlx.Array
    diverged: rlx.Array
    """The physics failed. Such a world is terminated with no reward, and its `next_obs` is finite but meaningless."""
    episode_length: rlx.Array
    """Steps in the episode so far, this one included."""
    episode_return: rlx.Array
    """Reward in the episode so far, this step's included."""


class World:
    """N worlds that share a model and a task.

    Args:
        task: `mujoco`, `pendulum`, `double_pendulum`, `cartpole` or `maze`.
        seed: The source of all randomness. Each world has a stream of its own. None draws a seed.
        settings: The keys of that env in a recipe; `num_envs` is 1 unless given. Here `model` may also be an `MjSpec`
            or `MjModel`, and `reward`, `termination`, `observation` and `reset` may be the functions themselves.
    """

    def __init__(self, task: str | Task = "mujoco", *, seed: int | None = 0, **settings: Any) -> None:
        self._task = build_task(task, {"num_envs": 1} | settings) if isinstance(task, str) else task
        self.settings = self._task.settings
        self.num_envs: int = self.settings.num_envs
        self.model: mujoco.MjModel = self._task.model
        self.observation_space = self._task.observation_space
        self.action_space = self._task.action_space
        self.episode_steps = self._task.episode_steps
        self.control_period = self._task.control_period
        self.simulator = Simulator(self.model, self.num_envs, self.settings.threads)

        self._fields = {name: self.simulator.bind(name) for name in WRITABLE_FIELDS | self._task.derived_fields}
        self._state = WorldState(self._fields)
        self._streams = Streams(self.num_envs)
        self._lengths, self._returns = np.zeros(self.num_envs, np.int64), np.zeros(self.num_envs)
        self._pusher = Pusher(self.simulator, self.settings.pushes, self._streams.uniform, self.control_period)
        self.reset(seed=secrets.randbits(64) if seed is None else seed)
        # An env builds the task itself, and gives the notices through its spec.
        for notice in self._task.notices if isinstance(task, str) else ():
            _log.warning("%s", notice)

    def reset(self, ids: Ids = None, *, seed: int | Sequence[int] | None = None) -> rlx.Array:
        """Starts new episodes, and returns their first observations. `seed` may be one per world that is reset."""
        rows = world_indices(ids, self.num_envs)
        if seed is not None:
            self._streams.seed(rows, seed)
            parameters = draw_parameters(self.model, self.settings.randomization, self._streams.uniform, rows)
            self.simulator.set_parameters(parameters, rows)
        return self._restart(rows)

    def step(self, action: ArrayLike, ids: Ids = None, *, autoreset: bool = True) -> Outcome:
        """Applies one action in each world, or in each of `ids`, and resets those whose episode ends."""
        task, simulator = self._task, self.simulator
        chosen = None if ids is None else world_indices(ids, self.num_envs)
        rows = slice(None) if chosen is None else chosen
        applied = checked_rows("actions", action, self.num_envs if chosen is None else len(chosen), self.model.nu)
        if self.settings.normalize_actions:
            applied = np.minimum(np.maximum(applied, -1), 1)
        simulator.ctrl[rows] = task.controls(applied)
        if self.settings.pushes:
            self._pusher.before_step(world_indices(chosen, self.num_envs))
        diverged = simulator.step(self.settings.frame_skip, chosen, task.step_stage)[rows]

        next_obs = self._observe(chosen)
        if chosen is not None:
            given, applied = applied, np.zeros(simulator.ctrl.shape)
            applied[chosen] = given
        reward = task.reward(self._state, applied)[rows]
        terminated = task.terminated(self._state)[rows]
        if diverged.any():
            _log.warning("the physics diverged in worlds %s", np.arange(self.num_envs)[rows][diverged].tolist())
            reward[diverged], terminated[diverged] = 0, True
        self._require_finite("reward", reward, chosen)

        self._lengths[rows] += 1
        self._returns[rows] += reward
        lengths, returns = self._lengths[rows].copy(), self._returns[rows].copy()
        truncated = lengths >= self.episode_steps if self.episode_steps else np.zeros(len(lengths), bool)
        obs = next_obs
        if autoreset and (ended := np.flatnonzero(terminated | truncated)).size:
            obs = next_obs.copy()
            obs[ended] = self._restart(ended if chosen is None else chosen[ended])
        return Outcome(
            obs=obs,
            next_obs=next_obs,
            reward=reward,
            terminated=terminated,
            truncated=truncated,
            diverged=diverged,
            episode_length=lengths,
            episode_return=returns,
        )

    def observe(self, ids: Ids = None) -> rlx.Array:
        """Observations of the worlds as they are now, writes to `simulator` included."""
        rows = world_indices(ids, self.num_envs)
        self.simulator.forward(rows, self._task.reset_stage)
        return self._observe(rows)

    def get_state(self, ids: Ids = None) -> rlx.Array:
        """A copy of each world's whole physics state."""
        return self.simulator.get_state(ids)

    def set_state(self, state: ArrayLike, ids: Ids = None) -> rlx.Array:
        """Restores rows from `get_state` and returns their observations. Episode counts run on."""
        self.simulator.set_state(state, ids, "none")
        return self.observe(ids)

    def picture(
        self, index: int = 0, width: int = 480, height: int = 360, camera: Camera | str | None = None
    ) -> rlx.Array:
        """One world as RGB bytes of shape (height, width, 3)."""
        return self.simulator.picture(index, width, height, camera or self._task.camera())

    def state_dict(self) -> rlx.State:
        """Everything that changes, as live arrays: physics, parameters, episode counts and random streams."""
        return {"simulator": self.simulator.state_dict(), **self._counters()}

    def load_state_dict(self, state: rlx.State) -> None:
        """Restores a `state_dict`. What follows is bit-identical to never having stopped."""
        self.simulator.load_state_dict(state["simulator"])
        self.simulator.forward(stage=self._task.reset_stage)
        for name, values in self._counters().items():
            values[:] = state[name]

    def close(self) -> None:
        """Releases the OpenGL context, if a picture was taken."""
        self.simulator.close()

    def _counters(self) -> dict[str, rlx.Array]:
        episodes = {"lengths": self._lengths, "returns": self._returns}
        return episodes | {"streams": self._streams.counters, "steps_to_push": self._pusher.waits}

    def _observe(self, rows: rlx.Array | None) -> rlx.Array:
        obs = self._task.observe(self._state if rows is None else WorldState(self._fields, rows))
        self._require_finite("observation", obs, rows)
        return obs

    def _require_finite(self, name: str, values: rlx.Array, rows: rlx.Array | None) -> None:
        if not np.isfinite(values).all():
            world = world_indices(rows, self.num_envs)[np.argwhere(~np.isfinite(values))[0, 0]]
            raise rlx.RunError(f"the {name} of world {world} is not finite: check the {name} function")

    def _restart(self, rows: rlx.Array) -> rlx.Array:
        simulator, noise, dofs = self.simulator, self.settings.initial_noise, self.model.nv
        simulator.reset(rows, self._task.keyframe)
        self._task.place(simulator, rows, self._streams)
        self._task.apply_reset(simulator, rows, self._streams)
        if noise:
            change, qpos = self._streams.uniform(rows, 2 * dofs, -noise, noise), simulator.qpos[rows]
            self._task.joints.displace(qpos, change[:, :dofs])
            simulator.qpos[rows] = qpos
            simulator.qvel[rows] += change[:, dofs:]
        self._pusher.schedule(rows)
        if self._task.derived_fields:
            simulator.forward(rows, self._task.reset_stage)
        self._lengths[rows] = self._returns[rows] = 0
        return self._observe(rows)


def checked_rows(name: str, given: ArrayLike, rows: int | None, width: int) -> rlx.Array:
    """`given` as finite floats of shape (rows, width). None allows any number of rows."""
    try:
        values = np.asarray(given)
    except ValueError:
        raise rlx.InputError(f"{name} must be an array, but its rows differ in length") from None
    if values.dtype.kind not in "biuf":
        raise rlx.InputError(f"{name} must be real numbers, not {values.dtype}")
    if values.ndim != 2 or values.shape[1] != width or rows not in (None, len(values)):
        raise rlx.InputError(f"{name} must have shape ({'N' if rows is None else rows}, {width}), not {values.shape}")
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise rlx.InputError(f"{name} must be finite, but row {row}, column {column} is {values[row, column]}")
    return values.astype(np.float64)


def build_task(name: str, settings: dict[str, Any]) -> Task:
    if name not in TASKS:
        raise rlx.InputError(f"there is no task {name!r}: choose from {', '.join(TASKS)}, or give a file as `model=`")
    functions = {key: settings.pop(key) for key in FUNCTION_KEYS if callable(settings.get(key))}
    source = settings.get("model")
    if isinstance(source, mujoco.MjSpec | mujoco.MjModel):
        settings["model"] = f"the {type(source).__name__}"
    elif isinstance(source, str | os.PathLike):
        settings["model"], source = os.fspath(source), None
    try:
        checked = TASKS[name].Settings(**settings)
    except pydantic.ValidationError as error:
        problems = []
        for each in error.errors():
            keys, fault = list(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")
            problems.append(": ".join([*keys, Format2.retired.get(".".join(["env", *keys]), fault)]))
        raise rlx.InputError(f"{name}: {'; '.join(problems)}") from None
    edits_model = settings.get("floor") or settings.get("floating_base_height") is not None
    if isinstance(source, mujoco.MjModel) and edits_model:
        raise rlx.InputError("floor and floating_base_height edit the model, so give a file or an MjSpec")
    return TASKS[name](checked, source, functions)
