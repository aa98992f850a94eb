"""Env `g1`: the task of BFM-Zero (arXiv 2511.04131) on batched MuJoCo."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

import rlx
from rlx_humanoid import balance, goals, observations, penalties, randomization, reward_tasks, robot, states
from rlx_humanoid.clips import Clips, load_clips
from rlx_humanoid.interface import control_interface
from rlx_humanoid.model import build_model
from rlx_humanoid.motion_files.finding import find_files
from rlx_humanoid.observations import BODY_GROUPS, GROUP_SIZES, PHYSICS_GROUPS
from rlx_humanoid.reward_tasks import FeatureReader
from rlx_humanoid.settings import G1Settings
from rlx_humanoid.starts import Starts
from rlx_humanoid.symmetry import legged_spec
from rlx_world import Camera, Simulator, model_files

# Far above any real motion, and far below the speed at which MuJoCo gives up.
_DIVERGED_SPEED = 1000.0
_WORLD_BYTES = 32_000
_CAMERA = Camera(follow="pelvis", distance=2.4, azimuth=140, elevation=-12)
_CAMERA_OVER_PATHS = Camera(follow="pelvis", distance=2.9, azimuth=115, elevation=-20)


class G1(rlx.Env):
    """The Unitree G1. Actions set PD targets; the reward is zero; episodes start in a frame of a motion clip.

    A physics state is MuJoCo's qpos (36) followed by its qvel (35).

    Attributes:
        default_pose: The 29 joint angles that a zero action asks for.
        simulator: The worlds.
    """

    Settings = G1Settings

    @classmethod
    def plan(cls, settings: G1Settings) -> rlx.EnvSpec:
        if settings.model is not None:
            build_model(settings.model)
        clips = _clips(settings)
        clip_groups = _physics_groups(settings)
        clip_floats = len(clips.physics) * (robot.PHYSICS_SIZE + sum(GROUP_SIZES[name] for name in clip_groups))
        boxes = [(name, spaces.Box(-np.inf, np.inf, (GROUP_SIZES[name],), np.float32)) for name in settings.groups]
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(boxes),
            action_space=spaces.Box(-1, 1, (robot.NUM_JOINTS,), np.float32),
            episode_steps=settings.episode_steps,
            task_steps=reward_tasks.TASK_STEPS,
            control_period=robot.CONTROL_PERIOD,
            aux_terms=penalties.WEIGHTS | ({balance.TERM: balance.WEIGHT} if "balance" in settings.groups else {}),
            physics_size=robot.PHYSICS_SIZE,
            demonstration_groups=clip_groups if clips.rows else (),
            demonstration_frames={name: rows.stop - rows.start for name, rows in clips.rows.items()},
            legged=legged_spec(settings),
            memory_bytes=4 * clip_floats + _WORLD_BYTES * settings.num_envs,
            notices=clips.notices,
        )

    @classmethod
    def files_at(cls, path: str) -> list[Path]:
        return model_files(path) if Path(path).is_file() else find_files(path)[0]

    @classmethod
    def derived_settings(cls, settings: G1Settings) -> dict[str, Any]:
        return {"default_pose": _default_pose(settings).tolist()} if settings.default_pose == "motions_mean" else {}

    def __init__(self, settings: G1Settings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        count = settings.num_envs
        self._settings = settings
        self._rng = np.random.default_rng(context.seed)
        self._clips = _clips(settings)
        self._starts = Starts(self._clips, settings.lying_probability, settings.standing_probability)
        self.default_pose = _default_pose(settings)
        self.default_pose.flags.writeable = False

        gains = robot.GAINS[settings.gains]
        model = build_model(settings.model, settings.gains, settings.self_collision)
        self.simulator = Simulator(model, count, settings.threads)
        self._target_scale = gains.target_scale
        self._penalties = penalties.Penalties(self.simulator, gains)
        self._bodies = observations.BodyReader(self.simulator) if BODY_GROUPS.intersection(settings.groups) else None
        self._balance = balance.Balance(self.simulator) if "balance" in settings.groups else None
        self._keeps_history = "history_actor" in settings.groups
        self._computed_groups = {*settings.groups, "state"} if self._keeps_history else set(settings.groups)

        self._timed = True
        self._last_action = np.zeros((count, robot.NUM_JOINTS), np.float32)
        self._joint_offset = np.zeros((count, robot.NUM_JOINTS))
        self._next_history = np.zeros((count, GROUP_SIZES["history_actor"] * self._keeps_history), np.float32)
        self._episode_steps = np.zeros(count, np.int64)
        self._fallen_steps = np.zeros(count, np.int64)
        self._steps_to_push = np.zeros(count, np.int64)
        is_delayed = settings.randomize and settings.randomization.action_delay > 0
        self._delays = np.zeros(count, np.int64) if is_delayed else None
        if settings.randomize:
            randomization.vary_robots(self.simulator, settings.randomization, self._rng)
            self._steps_to_push[:] = randomization.steps_to_push(count, settings.randomization, self._rng)

    def reset(self) -> rlx.Obs:
        self._timed = True
        return self._start(np.arange(self.spec.num_envs), self._starts.draw(self.spec.num_envs, self._rng))

    def start_from(self, physics: rlx.Array) -> rlx.Obs:
        """Puts each robot in a state. Noise and randomisation stay on; time limits are off until `reset`."""
        physics = states.checked(physics)
        if len(physics) != self.spec.num_envs:
            raise rlx.InputError(f"need a state for each of {self.spec.num_envs} environments, not {len(physics)}")
        self._timed = False
        return self._start(np.arange(len(physics)), physics)

    def step(self, action: rlx.Array) -> rlx.Step:
        if np.shape(action) != self._last_action.shape:
            raise rlx.InputError(f"actions must have shape {self._last_action.shape}, not {np.shape(action)}")
        if np.isnan(action).any():
            raise rlx.RunError("the G1 was given an action that is NaN: the policy has diverged")
        scaled = np.clip(action, -1, 1).astype(np.float32) * np.float32(self._settings.action_scale)
        targets = self.default_pose + self._joint_offset + self._target_scale * scaled
        if self._settings.randomize:
            self._push()
        diverged = self._simulate(targets)
        aux = self._penalties(scaled - self._last_action)
        self._last_action[:] = scaled

        physics = self._physics()
        truncated = self._count_step(physics) & ~diverged
        obs = next_obs = self._observe(slice(None), physics)
        if self._balance:
            aux = np.column_stack([aux, balance.imbalance(obs["balance"], physics)])
        aux[diverged] = 0
        ended = np.flatnonzero(truncated | diverged)
        if len(ended):
            obs = {name: values.copy() for name, values in next_obs.items()}
            for name, values in self._start(ended, self._starts.draw(len(ended), self._rng)).items():
                obs[name][ended] = values
        return rlx.Step(
            obs=obs,
            next_obs=next_obs,
            reward=np.zeros(len(physics), np.float32),
            terminated=diverged,
            truncated=truncated,
            info={"aux": aux, "physics": physics.astype(np.float32)},
        )

    def actions_for(self, angles: rlx.Array) -> rlx.Array:
        """The actions whose PD targets are nearest to these joint angles, of shape (..., 29)."""
        reach = self._target_scale * self._settings.action_scale
        return np.clip((angles - self.default_pose) / reach, -1, 1).astype(np.float32)

    def observe_physics(self, physics: rlx.Array) -> rlx.Obs:
        """The groups that depend on the state alone, free of noise, for any number of states."""
        return self._state_observer(states.checked(physics))

    def pose(self, physics: rlx.Array) -> rlx.Array:
        """The 29 joint angles."""
        return physics[..., robot.ANGLES]

    def upright(self, physics: rlx.Array, reference: rlx.Array) -> rlx.Array:
        """Whether the pelvis is within 0.25 m of the reference's height and 45 degrees of its tilt, at any heading."""
        return states.upright(physics, reference)

    def heading_velocity(self, physics: rlx.Array) -> rlx.Array:
        """The pelvis's forward and leftward speed, and its rate of turning about the vertical."""
        return states.heading_velocity(physics)

    def relative_height(self, physics: rlx.Array) -> rlx.Array:
        """The pelvis's height over the 0.8 m at which a task starts."""
        return states.relative_height(physics)

    def demonstrations(self, source: str | None = None) -> list[rlx.Demonstration]:
        """The env's own clips, or those at `source`. Their arrays are read-only, and shared within the process."""
        clips = self._clips if source is None else _clips(self._settings, source)
        return clips.demonstrations(self._state_observer)

    def whole_motions(self, source: str | None = None) -> dict[str, rlx.Array]:
        """The physics states of the env's own motions, or of those at `source`, before they are cut into clips."""
        clips = load_clips(self._settings.motions if source is None else source, self._settings.motion_format, None)
        return {name: clips.physics[rows] for name, rows in clips.rows.items()}

    def task_starts(self) -> rlx.Array:
        """Standing in the nominal pose, whatever the default pose, so that all runs start alike."""
        return np.tile(states.standing(), (self.spec.num_envs, 1))

    def reward_tasks(self) -> Sequence[str]:
        """The 38 published tasks."""
        return reward_tasks.STANDARD_TASKS

    def rewards(self, tasks: Sequence[str], physics: rlx.Array) -> rlx.Array:
        """Of shape (tasks, states). A name may hold any speed, heading or height."""
        return reward_tasks.compute(tasks, states.checked(physics), self._feature_reader)

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        """Those of the published goals that are in the env's own motions, or in those at `source`."""
        return goals.published_goals(self.whole_motions(source))

    def at_rest(self, physics: rlx.Array) -> rlx.Array:
        """The same states with every velocity zero."""
        return states.at_rest(physics)

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Sets how often each clip starts an episode."""
        self._starts.set_priorities(weights)

    def control_interface(self) -> dict[str, Any]:
        """What `rlx export` attaches to a policy."""
        return control_interface(self._settings, self.default_pose)

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """One robot as it is now, as RGB bytes of shape (height, width, 3)."""
        return self.simulator.picture(index, width, height, _CAMERA)

    def picture_with_paths(
        self, travelled: rlx.Array, planned: rlx.Array, since: int, width: int, height: int
    ) -> rlx.Array:
        paths = [travelled[:, :2], states.path_from(travelled[since], planned)]
        return self.simulator.picture(0, width, height, _CAMERA_OVER_PATHS, paths)

    def state_dict(self) -> rlx.State:
        return {
            "simulator": self.simulator.state_dict(),
            "rng": self._rng.bit_generator.state,
            "timed": self._timed,
            "clips": list(self._clips.rows),
            **self._arrays(),
            **({} if self._delays is None else {"delays": self._delays}),
        }

    def load_state_dict(self, state: rlx.State) -> None:
        if list(state["clips"]) != list(self._clips.rows):
            raise rlx.InputError(f"env.motions: {self._settings.motions} does not hold the clips of the saved run")
        self.simulator.load_state_dict(state["simulator"])
        self._rng.bit_generator.state = state["rng"]
        self._timed = bool(state["timed"])
        for name, array in self._arrays().items():
            array[:] = state[name]
        if self._delays is not None:
            # The delay may have been switched on for this resume.
            self._delays[:] = state.get("delays", 0)

    def close(self) -> None:
        self.simulator.close()

    def _arrays(self) -> dict[str, rlx.Array]:
        return {
            "priorities": self._starts.priorities,
            "last_action": self._last_action,
            "joint_offset": self._joint_offset,
            "next_history": self._next_history,
            "episode_steps": self._episode_steps,
            "fallen_steps": self._fallen_steps,
            "steps_to_push": self._steps_to_push,
        }

    @cached_property
    def _state_observer(self) -> observations.StateObserver:
        groups, settings = _physics_groups(self._settings), self._settings
        return observations.StateObserver(
            self.simulator.model, self.default_pose, groups, settings.legacy_angular_velocity, settings.threads
        )

    @cached_property
    def _feature_reader(self) -> FeatureReader:
        return FeatureReader(self.simulator.model, self._settings.threads)

    def _physics(self) -> rlx.Array:
        return np.concatenate([self.simulator.qpos, self.simulator.qvel], axis=1)

    def _write(self, worlds: rlx.Array, physics: rlx.Array) -> None:
        self.simulator.reset(worlds)
        self.simulator.qpos[worlds] = physics[:, : robot.QPOS_SIZE]
        self.simulator.qvel[worlds] = physics[:, robot.QPOS_SIZE :]
        self.simulator.forward(worlds)

    def _push(self) -> None:
        self._steps_to_push -= 1
        due = np.flatnonzero(self._steps_to_push <= 0)
        if len(due):
            randomization.push(self.simulator, due, self._settings.randomization, self._rng)
            self._steps_to_push[due] = randomization.steps_to_push(len(due), self._settings.randomization, self._rng)

    def _simulate(self, targets: rlx.Array) -> rlx.Array:
        """Runs one control step. Worlds that diverge go back to their last sound state, and are flagged."""
        before = self._physics()
        if self._delays is None:
            self.simulator.ctrl[:] = targets
            diverged = self.simulator.step(robot.SUBSTEPS)
        else:
            diverged = self._step_with_delays(targets, self._delays)
        diverged |= (np.abs(self.simulator.qvel) > _DIVERGED_SPEED).any(axis=1)
        if diverged.any():
            self._write(np.flatnonzero(diverged), before[diverged])
        return diverged

    def _step_with_delays(self, targets: rlx.Array, delays: rlx.Array) -> rlx.Array:
        """Each robot's drives keep their old targets for its first `delays` physics steps."""
        diverged = np.zeros(len(targets), bool)
        for substep in range(robot.SUBSTEPS):
            self.simulator.ctrl[delays == substep] = targets[delays == substep]
            diverged |= self.simulator.step(stage="velocity" if substep == robot.SUBSTEPS - 1 else "none")
        self.simulator.ctrl[:] = targets
        return diverged

    def _count_step(self, physics: rlx.Array) -> rlx.Array:
        """Advances the episode clocks, and says which have run out."""
        self._episode_steps += 1
        over = self._episode_steps >= self._settings.episode_steps
        if self._settings.fallen_steps is not None:
            self._fallen_steps[:] = (self._fallen_steps + 1) * (physics[:, 2] < self._settings.fallen_height)
            over |= self._fallen_steps >= self._settings.fallen_steps
        return over & self._timed

    def _start(self, worlds: rlx.Array, physics: rlx.Array) -> dict[str, rlx.Array]:
        self._write(worlds, physics)
        for array in (self._last_action, self._next_history, self._episode_steps, self._fallen_steps):
            array[worlds] = 0
        if self._settings.randomize:
            ranges = self._settings.randomization
            self._joint_offset[worlds] = randomization.joint_offsets(len(worlds), ranges, self._rng)
        if self._delays is not None:
            self._delays[worlds] = randomization.delays(len(worlds), self._settings.randomization, self._rng)
            # Until the first action arrives, the drives hold the starting pose.
            self.simulator.ctrl[worlds] = physics[:, robot.ANGLES]
        return self._observe(worlds, physics.astype(np.float64))

    def _observe(self, worlds: rlx.Array | slice, physics: rlx.Array) -> dict[str, rlx.Array]:
        """What the robots sense now. It also enters their history, so it is called once per state."""
        bodies = self._bodies.read(worlds) if self._bodies else None
        obs = observations.observe(physics, bodies, self.default_pose, self._computed_groups)
        obs["last_action"] = self._last_action[worlds].copy()
        if "foot_load" in self._settings.groups:
            # Forces are those of a step, so a robot that was only just placed has none.
            has_stepped = self._episode_steps[worlds, None] > 0
            obs["foot_load"] = np.where(has_stepped, self._penalties.foot_loads()[worlds], np.float32(0))
        if "clock" in self._settings.groups:
            obs["clock"] = observations.clock(self._episode_steps[worlds], self._settings.stride_rate)
        if self._balance:
            obs["balance"] = self._balance.observe(worlds)
        if (state := obs.get("state")) is not None:
            state[:, : robot.NUM_JOINTS] -= self._joint_offset[worlds]
            if self._settings.noise:
                state += (2 * self._rng.random(state.shape, np.float32) - 1) * observations.STATE_NOISE
        if self._keeps_history:
            obs["history_actor"] = history = self._next_history[worlds]
            shifted = observations.next_history(history, obs["state"], obs["last_action"])
            if isinstance(worlds, slice):  # The caller keeps the old array, which saves two copies a step.
                self._next_history = shifted
            else:
                self._next_history[worlds] = shifted
        return {name: obs[name] for name in self._settings.groups}


def _default_pose(settings: G1Settings) -> rlx.Array:
    if settings.default_pose == "motions_mean":
        return np.array(_clips(settings).mean_pose)
    return np.array(robot.NOMINAL_POSE if settings.default_pose == "nominal" else settings.default_pose)


def _physics_groups(settings: G1Settings) -> tuple[str, ...]:
    return tuple(name for name in settings.groups if name in PHYSICS_GROUPS)


def _clips(settings: G1Settings, source: str | None = None) -> Clips:
    """The env's own clips, or all of those at `source`."""
    if source is None:
        return load_clips(settings.motions, settings.motion_format, settings.clip_seconds, settings.min_clip_height)
    return load_clips(source, settings.motion_format, settings.clip_seconds)
