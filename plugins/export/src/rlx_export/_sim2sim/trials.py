"""One trial of an exported policy in plain MuJoCo."""

import copy
import math
from collections import deque
from dataclasses import dataclass, field

import mujoco
import numpy as np

import rlx
from rlx_export._sim2sim.conditions import DELAYS_MS, FRICTIONS, Conditions
from rlx_export._sim2sim.folder import Config, Prompt
from rlx_export._sim2sim.scene import floor_depths, state_columns
from rlx_export.controller import Controller, Sensors

_PUSH_SECONDS = (1.0, 3.0)
# The largest uniform noise, as in training.
_NOISE = {"joint_angles": 0.01, "joint_velocities": 0.5, "gravity": 0.05, "angular_velocity": 0.2}
_DIVERGED_SPEED = 1000.0


@dataclass(kw_only=True)
class Trial:
    """What was drawn for one trial of `Sim2Sim`, and what happened in it."""

    delay_ms: float
    friction: float
    mass: float
    """Of the whole robot."""
    states: list[rlx.Array]
    """Physics states as the env has them: the first, and one for each step until the end or a fall."""
    peak_torque: rlx.Array
    """What the PD law asked of each joint, before the limit cut it."""
    peak_speed: rlx.Array
    saturated: list[rlx.Array] = field(default_factory=list)
    """For each step and joint, the seconds in which the PD law asked for more than the limit."""
    fell: bool = False
    diverged: bool = False
    """The physics or the policy left the finite numbers. That is a fall too."""


def run_trial(
    controller: Controller, scene: mujoco.MjModel, config: Config, prompt: Prompt, conditions: Conditions, number: int
) -> Trial:
    """Trials of one seed and number draw the same values, whatever the prompt and whichever options are fixed."""
    draws, masses, pushes, noise = np.random.default_rng([conditions.seed, number]).spawn(4)
    delay, friction = float(draws.integers(*DELAYS_MS, endpoint=True)), draws.uniform(*FRICTIONS)
    delay = delay if conditions.delay_ms is None else conditions.delay_ms
    friction = friction if conditions.friction is None else conditions.friction
    model = _varied(scene, 1 + conditions.mass * masses.uniform(-1, 1, scene.nbody), friction)
    data, (positions, velocities) = mujoco.MjData(model), state_columns(model, config)
    sensors, period = Sensors(model, data, controller.meta), config.control_period

    steps, start = max(1, round(conditions.seconds / period)), np.r_[config.start_qpos, np.zeros(len(velocities))]
    # The robot has fallen when it is far from where these states are.
    wanted = start[None].copy() if prompt.reference is None else prompt.reference.copy()
    wanted[:, 2] = wanted[:, 2].clip(max=min(start[2], prompt.targets.get("height", np.inf)))
    if prompt.kind == "track" and prompt.reference is not None:
        steps, start = min(steps, len(prompt.vectors)), prompt.reference[0]
    data.qpos[positions], data.qvel[velocities] = np.split(start, [len(positions)])
    sensors.root.qpos[2] += sensors.ground_height()
    while conditions.terrain.kind != "flat" and (depth := floor_depths(model, data, config).max(initial=0)) > 0.005:
        sensors.root.qpos[2] += depth
    trial = Trial(
        delay_ms=delay,
        friction=friction,
        mass=float(model.body(config.link_names[0]).subtreemass[0]),
        states=[np.r_[data.qpos[positions], data.qvel[velocities]]],
        peak_torque=np.zeros(model.nu),
        peak_speed=np.zeros(model.nu),
    )

    late_steps, late_seconds = divmod(delay / 1000, period)
    # Until the first action arrives, the actuators hold the starting pose.
    sent = deque([data.qpos[sensors.angles]] * (int(late_steps) + 2), maxlen=int(late_steps) + 2)
    limits = np.transpose(config.joint_ranges) if conditions.runtime == "bfm-zero" else (-np.inf, np.inf)
    read, next_push = sensors.everything if config.unsensed else sensors.on_board, pushes.uniform(*_PUSH_SECONDS)
    controller.reset()
    for step in range(steps):
        reading = read()
        for name, most in _NOISE.items():
            reading[name] = reading[name] + conditions.noise * noise.uniform(-most, most, len(reading[name]))
        sent.append(controller.act(reading, prompt.vectors[min(step, len(prompt.vectors) - 1)]).clip(*limits))
        if step * period >= next_push:
            sensors.root.qvel[:2] += conditions.push * pushes.uniform(-1, 1, 2)
            next_push += pushes.uniform(*_PUSH_SECONDS)
        trial.saturated.append(np.zeros(model.nu))
        for targets, seconds in (sent[0], late_seconds), (sent[1], period - late_seconds):
            data.ctrl[:] = targets
            if not _simulate(model, data, sensors, trial, seconds, scene.opt.timestep):
                trial.fell = trial.diverged = True
                return trial
        trial.states.append(np.r_[data.qpos[positions], data.qvel[velocities]])
        trial.fell = _has_fallen(trial.states[-1], sensors.ground_height(), wanted[min(step + 1, len(wanted) - 1)])
        if trial.fell:
            break
    return trial


def _varied(scene: mujoco.MjModel, mass_factors: rlx.Array, friction: float) -> mujoco.MjModel:
    model = copy.copy(scene)
    model.body_mass *= mass_factors
    model.body_inertia *= mass_factors[:, None]
    # A contact takes its friction from its pair if it has one, and else from either geom.
    model.geom_friction[:, 0] = model.pair_friction[:, :2] = friction
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def _simulate(
    model: mujoco.MjModel, data: mujoco.MjData, sensors: Sensors, trial: Trial, seconds: float, timestep: float
) -> bool:
    """Runs the physics, and records every physics step's torques and speeds. False if it diverges."""
    kp, kd = -model.actuator_biasprm[:, 1:3].T
    # Steps are shortened to fit, so that a delay need not be a whole number of them.
    for _ in range(steps := math.ceil(seconds / timestep - 1e-3)):
        model.opt.timestep = seconds / steps
        torque = np.abs(kp * (data.ctrl - data.qpos[sensors.angles]) - kd * data.qvel[sensors.rates])
        mujoco.mj_step(model, data)
        # After a warning, MuJoCo has reset the state.
        if data.warning.number.any() or not np.abs(data.qvel).max() < _DIVERGED_SPEED:
            return False
        np.maximum(trial.peak_torque, torque, out=trial.peak_torque)
        np.maximum(trial.peak_speed, np.abs(data.qvel[sensors.rates]), out=trial.peak_speed)
        trial.saturated[-1] += model.opt.timestep * (torque > model.actuator_forcerange[:, 1])
    return True


def _has_fallen(state: rlx.Array, ground: float, wanted: rlx.Array) -> bool:
    """Below half the height that it should have, as for `rlx prompt`, or upside down where it should be upright."""
    up, wanted_up = (1 - 2 * (each[4] ** 2 + each[5] ** 2) for each in (state, wanted))
    return bool(state[2] - ground < wanted[2] / 2 or (up < 0 and wanted_up > 0.5))
