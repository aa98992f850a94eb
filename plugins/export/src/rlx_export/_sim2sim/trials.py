"""One trial of an exported policy in plain MuJoCo."""

import copy
import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import mujoco
import numpy as np

import rlx
from rlx_export._sim2sim.folder import Prompt
from rlx_export._sim2sim.g1_onnx import Controller
from rlx_humanoid import robot

DELAYS_MS, FRICTIONS, PUSH_SECONDS = (0, 20), (0.5, 1.25), (1.0, 3.0)
# Of the height at which the robot should be, as for `rlx prompt`.
_FALLEN = 0.5
_DIVERGED_SPEED = 1000.0


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The options of the command. A delay or friction of None is drawn for each trial."""

    seconds: float
    delay_ms: float | None
    friction: float | None
    mass: float
    push: float
    seed: int


@dataclass(frozen=True, kw_only=True)
class Trial:
    delay_ms: float
    friction: float
    mass: float
    """Of the whole robot."""
    states: rlx.Array
    """Physics states in the order of `joint_names`: the first, and one for each step until the end or a fall."""
    fell: bool
    diverged: bool
    """The physics or the policy left the finite numbers. That is a fall too."""
    peak_torque: rlx.Array
    """What the PD law asked of each joint, before the limit cut it."""
    peak_speed: rlx.Array


class _Drives:
    """Runs the physics, with targets that arrive late, and keeps the peaks of every physics step."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, angles: rlx.Array, rates: rlx.Array, period: float
    ) -> None:
        self._model, self._data, self._angles, self._rates, self._period = model, data, angles, rates, period
        self._timestep = model.opt.timestep
        self._kp, self._kd = -model.actuator_biasprm[:, 1:3].T
        self.peak_torque, self.peak_speed = np.zeros((2, model.nu))

    def run(self, older: rlx.Array, newer: rlx.Array, switch: float) -> bool:
        """One control period, in which the targets change after `switch` seconds. False if the physics diverges."""
        return self._hold(older, switch) and self._hold(newer, self._period - switch)

    def _hold(self, targets: rlx.Array, seconds: float) -> bool:
        # Steps are shortened to fit, so that a delay need not be a whole number of them.
        data, steps = self._data, math.ceil(seconds / self._timestep - 1e-3)
        data.ctrl[:] = targets
        for _ in range(steps):
            self._model.opt.timestep = seconds / steps
            torque = self._kp * (targets - data.qpos[self._angles]) - self._kd * data.qvel[self._rates]
            mujoco.mj_step(self._model, data)
            # After a warning MuJoCo has stood the robot up again.
            if data.warning.number.any() or not np.abs(data.qvel).max() < _DIVERGED_SPEED:
                return False
            np.maximum(self.peak_torque, np.abs(torque), out=self.peak_torque)
            np.maximum(self.peak_speed, np.abs(data.qvel[self._rates]), out=self.peak_speed)
        return True


def run_trial(
    controller: Controller, scene: mujoco.MjModel, prompt: Prompt, conditions: Conditions, number: int
) -> Trial:
    """Trials of one seed and number draw the same values, whatever the prompt and whichever options are fixed."""
    draws, masses, pushes = np.random.default_rng([conditions.seed, number]).spawn(3)
    delay, friction = float(draws.integers(*DELAYS_MS, endpoint=True)), draws.uniform(*FRICTIONS)
    delay = delay if conditions.delay_ms is None else conditions.delay_ms
    friction = friction if conditions.friction is None else conditions.friction
    model = varied(scene, 1 + conditions.mass * masses.uniform(-1, 1, scene.nbody), friction)
    data, (positions, velocities) = mujoco.MjData(model), controller.places(scene)

    period, standing = controller.meta["control_period"], controller.meta["start_qpos"]
    steps, start = max(1, round(conditions.seconds / period)), np.r_[standing, np.zeros(robot.QVEL_SIZE)]
    heights = [standing[2]] if prompt.reference is None else np.minimum(prompt.reference[:, 2], standing[2])
    if prompt.kind == "track" and prompt.reference is not None:
        steps, start = min(steps, len(prompt.vectors)), prompt.reference[0]
    data.qpos[positions], data.qvel[velocities] = np.split(start, [robot.QPOS_SIZE])

    drives = _Drives(model, data, positions[7:], velocities[6:], period)
    whole_periods, switch = divmod(delay / 1000, period)
    # Until the first action arrives, the drives hold the starting pose.
    sent = deque([start[robot.ANGLES]] * (int(whole_periods) + 2), maxlen=int(whole_periods) + 2)
    next_push, states, fell, sound = pushes.uniform(*PUSH_SECONDS), [start], False, True
    controller.reset()
    with _quiet_mujoco():
        for step in range(steps):
            controller.decide(model, data, prompt.vectors[step % len(prompt.vectors)])
            sent.append(controller.targets())
            if step * period >= next_push:
                data.qvel[velocities[:2]] += conditions.push * pushes.uniform(-1, 1, 2)
                next_push += pushes.uniform(*PUSH_SECONDS)
            sound = bool(np.isfinite(sent[-1]).all()) and drives.run(sent[0], sent[1], switch)
            if sound:
                states.append(np.r_[data.qpos[positions], data.qvel[velocities]])
            if fell := bool(not sound or states[-1][2] < _FALLEN * heights[(step + 1) % len(heights)]):
                break
    return Trial(
        delay_ms=delay,
        friction=friction,
        mass=float(model.body("pelvis").subtreemass[0]),
        states=np.array(states),
        fell=fell,
        diverged=not sound,
        peak_torque=drives.peak_torque,
        peak_speed=drives.peak_speed,
    )


def varied(scene: mujoco.MjModel, mass_factors: rlx.Array, friction: float) -> mujoco.MjModel:
    model = copy.copy(scene)
    model.body_mass *= mass_factors
    model.body_inertia *= mass_factors[:, None]
    # A contact takes its friction from its pair if it has one, and else from either geom.
    model.geom_friction[:, 0] = model.pair_friction[:, :2] = friction
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


@contextmanager
def _quiet_mujoco() -> Iterator[None]:
    """Its warnings would go to standard output, and to a file in the working folder."""
    earlier = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(earlier)
