"""What the simulated robots observe: the groups of a physics state, and noise, history, forces and the clock."""

import numpy as np

import rlx
from rlx_legged._balance import Balance
from rlx_legged._observations import BODY_GROUPS, HISTORY_STEPS, SPIN_SCALE, BodyReader, group_sizes, observe
from rlx_legged._penalties import Penalties
from rlx_legged._robot import CONTROL_PERIOD, Robot
from rlx_legged._simulation import Simulation
from rlx_legged.settings import TaskSettings


class Observer:
    """Only `state` has noise. The history keeps that noise, and is zero before the episode began."""

    def __init__(
        self,
        simulation: Simulation,
        robot: Robot,
        settings: TaskSettings,
        default_pose: rlx.Array,
        penalties: Penalties,
        rng: np.random.Generator,
    ) -> None:
        simulator, groups, joints = simulation.simulator, settings.groups, robot.joints
        self._robot, self._settings, self._default_pose, self._rng = robot, settings, default_pose, rng
        self._penalties, self._joint_offsets = penalties, simulation.joint_offsets
        self._bodies = BodyReader(simulator, robot) if BODY_GROUPS.intersection(groups) else None
        self._balance = Balance(simulator, robot) if "balance" in groups else None
        self._keeps_history = "history_actor" in groups
        self._groups = {*groups, "state"} if self._keeps_history else set(groups)
        self._noise = np.repeat([0.01, 0.5, 0.05, 0.2 * SPIN_SCALE], [joints, joints, 3, 3]).astype(np.float32)
        history_size = group_sizes(robot)["history_actor"] * self._keeps_history
        self.next_history = np.zeros((settings.num_envs, history_size), np.float32)

    def __call__(
        self, worlds: rlx.Array | slice, physics: rlx.Array, last_action: rlx.Array, episode_steps: rlx.Array
    ) -> dict[str, rlx.Array]:
        """The arrays have a row for each of `worlds`. The result enters their history, so call this once per state."""
        obs = observe(self._robot, physics, self._default_pose, self._groups, self._bodies, worlds)
        obs["last_action"] = last_action.copy()
        if "foot_load" in self._groups:
            # Forces are those of a step, so a robot that was only just placed has none.
            obs["foot_load"] = np.where(episode_steps[:, None] > 0, self._penalties.foot_loads()[worlds], np.float32(0))
        if "clock" in self._groups:
            phase = 2 * np.pi * self._settings.stride_rate * CONTROL_PERIOD * episode_steps
            obs["clock"] = np.stack([np.cos(phase), np.sin(phase)], axis=1, dtype=np.float32)
        if self._balance:
            obs["balance"] = self._balance.observe(worlds, physics[:, 2:3])
        if (state := obs.get("state")) is not None:
            state[:, : self._robot.joints] -= self._joint_offsets[worlds]
            if self._settings.noise:
                state += (2 * self._rng.random(state.shape, np.float32) - 1) * self._noise
        if self._keeps_history:
            obs["history_actor"] = history = self.next_history[worlds]
            shifted = _shifted(history, obs["state"], obs["last_action"])
            if isinstance(worlds, slice):  # The caller keeps the old array, which saves two copies a step.
                self.next_history = shifted
            else:
                self.next_history[worlds] = shifted
        return {name: obs[name] for name in self._settings.groups}


def _shifted(history: rlx.Array, state: rlx.Array, last_action: rlx.Array) -> rlx.Array:
    """The `history_actor` of the step after the one that had these groups."""
    shifted = np.empty_like(history)
    start, joints = 0, last_action.shape[1]
    # Action, angular velocity, angles, rates, gravity.
    for newest in (last_action, state[:, -3:], state[:, :joints], state[:, joints:-6], state[:, -6:-3]):
        size = newest.shape[1]
        stop = start + HISTORY_STEPS * size
        shifted[:, start : start + size] = newest
        shifted[:, start + size : stop] = history[:, start : stop - size]
        start = stop
    return shifted
