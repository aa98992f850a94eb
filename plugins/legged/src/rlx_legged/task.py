"""The task of BFM-Zero (arXiv 2511.04131) on batched MuJoCo, for whichever robot a subclass gives."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from gymnasium import spaces

import rlx
from rlx_legged import balance, observations, penalties, states
from rlx_legged.clips import Clips, Library, load_clips
from rlx_legged.disturbances import Disturbances
from rlx_legged.interface import control_interface
from rlx_legged.observations import BODY_GROUPS, PHYSICS_GROUPS
from rlx_legged.reward_tasks import TASK_STEPS, FeatureReader, Tasks, common_tasks
from rlx_legged.robot import CONTROL_PERIOD, Robot
from rlx_legged.settings import STARTER, TaskSettings
from rlx_legged.starts import Starts
from rlx_legged.symmetry import legged_spec
from rlx_motions import find_files
from rlx_world import Camera, Simulator, model_files

# Far above any real motion, and far below the speed at which MuJoCo gives up.
_DIVERGED_SPEED = 1000.0
_WORLD_BYTES = 32_000


class LeggedTask(rlx.Env):
    """Actions set PD targets; the reward is zero; episodes start in a frame of a motion clip.

    A physics state is MuJoCo's qpos followed by its qvel.

    Attributes:
        default_pose: The joint angles that a zero action asks for.
        simulator: The worlds.
    """

    @classmethod
    @abstractmethod
    def _robot_of(cls, settings: Any) -> Robot: ...

    @classmethod
    @abstractmethod
    def _model_of(cls, settings: Any) -> mujoco.MjModel: ...

    @classmethod
    @abstractmethod
    def _library_of(cls, settings: Any, name: str | None) -> Library | None:
        """What makes the built-in motions of that name, if it is one."""

    @classmethod
    def plan(cls, settings: Any) -> rlx.EnvSpec:
        robot, clips, clip_groups = cls._robot_of(settings), cls._clips_of(settings), _physics_groups(settings)
        if not isinstance(settings.default_pose, str) and len(settings.default_pose) != robot.joints:
            raise rlx.InputError(f"env.default_pose: has {len(settings.default_pose)} angles for {robot.joints} joints")
        sizes = observations.group_sizes(robot)
        clip_floats = len(clips.physics) * (robot.physics_size + sum(sizes[name] for name in clip_groups))
        boxes = [(name, spaces.Box(-np.inf, np.inf, (sizes[name],), np.float32)) for name in settings.groups]
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(boxes),
            action_space=spaces.Box(-1, 1, (robot.joints,), np.float32),
            episode_steps=settings.episode_steps,
            task_steps=TASK_STEPS,
            control_period=CONTROL_PERIOD,
            aux_terms=penalties.WEIGHTS | ({balance.TERM: balance.WEIGHT} if "balance" in settings.groups else {}),
            physics_size=robot.physics_size,
            demonstration_groups=clip_groups if clips.rows else (),
            demonstration_frames=clips.lengths,
            legged=legged_spec(robot, settings),
            memory_bytes=4 * clip_floats + _WORLD_BYTES * settings.num_envs,
            notices=clips.notices,
        )

    @classmethod
    def files_at(cls, path: str) -> list[Path]:
        return model_files(path) if Path(path).is_file() else find_files(path)[0]

    @classmethod
    def derived_settings(cls, settings: Any) -> dict[str, Any]:
        return {"default_pose": cls._default_pose(settings).tolist()} if settings.default_pose == "motions_mean" else {}

    @classmethod
    def _default_pose(cls, settings: TaskSettings) -> rlx.Array:
        robot = cls._robot_of(settings)
        if settings.default_pose == "motions_mean":
            return cls._clips_of(settings).physics[:, robot.angles].mean(axis=0, dtype=np.float64)
        return np.array(
            robot.standing_qpos[robot.angles] if settings.default_pose == "nominal" else settings.default_pose
        )

    @classmethod
    def _clips_of(cls, settings: TaskSettings, source: str | None = None, is_cut: bool = True) -> Clips:
        """The env's own clips, or all of those at `source`."""
        seconds = settings.clip_seconds if is_cut else None
        min_height = settings.min_clip_height if is_cut and source is None else None
        is_mixed = source is None and getattr(settings, "with_starter", False) and settings.motions != STARTER
        source = settings.motions if source is None else source
        library, added = cls._library_of(settings, source), cls._library_of(settings, STARTER if is_mixed else None)
        return load_clips(source, cls._robot_of(settings), settings.motion_format, seconds, min_height, library, added)

    def __init__(self, settings: TaskSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        count, robot = settings.num_envs, self._robot_of(settings)
        self._settings, self._robot = settings, robot
        self._rng = np.random.default_rng(context.seed)
        self._clips = self._clips_of(settings)
        self._starts = Starts(self._clips, robot, settings)
        self.default_pose = self._default_pose(settings)
        self.default_pose.flags.writeable = False

        self.simulator = simulator = Simulator(self._model_of(settings), count, settings.threads)
        self._target_scale, self._noise = robot.gains.target_scale, observations.state_noise(robot)
        self._penalties = penalties.Penalties(simulator, robot)
        self._bodies = observations.BodyReader(simulator, robot) if BODY_GROUPS.intersection(settings.groups) else None
        self._balance = balance.Balance(simulator, robot) if "balance" in settings.groups else None
        self._keeps_history = "history_actor" in settings.groups
        self._computed_groups = {*settings.groups, "state"} if self._keeps_history else set(settings.groups)

        self._timed = True
        self._last_action = np.zeros((count, robot.joints), np.float32)
        history_size = observations.group_sizes(robot)["history_actor"] * self._keeps_history
        self._next_history = np.zeros((count, history_size), np.float32)
        self._episode_steps = np.zeros(count, np.int64)
        self._fallen_steps = np.zeros(count, np.int64)
        self._disturbances = Disturbances(simulator, robot, settings, self._rng)

    def reset(self) -> rlx.Obs:
        self._timed = True
        return self._start(np.arange(self.spec.num_envs), self._starts.draw(self.spec.num_envs, self._rng))

    def start_from(self, physics: rlx.Array) -> rlx.Obs:
        """Puts each robot in a state. Noise and randomisation stay on; time limits are off until `reset`."""
        physics = states.checked(self._robot, physics)
        if len(physics) != self.spec.num_envs:
            raise rlx.InputError(f"need a state for each of {self.spec.num_envs} environments, not {len(physics)}")
        self._timed = False
        return self._start(np.arange(len(physics)), physics)

    def step(self, action: rlx.Array) -> rlx.Step:
        if np.shape(action) != self._last_action.shape:
            raise rlx.InputError(f"actions must have shape {self._last_action.shape}, not {np.shape(action)}")
        if np.isnan(action).any():
            raise rlx.RunError("the robot was given an action that is NaN: the policy has diverged")
        scaled = np.clip(action, -1, 1).astype(np.float32) * np.float32(self._settings.action_scale)
        targets = self.default_pose + self._disturbances.joint_offsets + self._target_scale * scaled
        self._disturbances.before_step()
        diverged = self._simulate(targets)
        aux = self._penalties(scaled - self._last_action)
        self._last_action[:] = scaled

        physics = self._physics()
        truncated = self._count_step(physics) & ~diverged
        obs = next_obs = self._observe(slice(None), physics)
        if self._balance:
            aux = np.column_stack([aux, balance.imbalance(self._robot, obs["balance"], physics)])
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
        """The actions whose PD targets are nearest to these joint angles."""
        reach = self._target_scale * self._settings.action_scale
        return np.clip((angles - self.default_pose) / reach, -1, 1).astype(np.float32)

    def observe_physics(self, physics: rlx.Array) -> rlx.Obs:
        """The groups that depend on the state alone, free of noise, for any number of states."""
        return self._state_observer(states.checked(self._robot, physics))

    def pose(self, physics: rlx.Array) -> rlx.Array:
        """The angles of the driven joints."""
        return physics[..., self._robot.angles]

    def upright(self, physics: rlx.Array, reference: rlx.Array) -> rlx.Array:
        """Whether the base is near the reference's height and within 45 degrees of its tilt, at any heading."""
        return states.upright(self._robot, physics, reference)

    def heading_velocity(self, physics: rlx.Array) -> rlx.Array:
        """The base's forward and leftward speed, and its rate of turning about the vertical."""
        return states.heading_velocity(self._robot, physics)

    def relative_height(self, physics: rlx.Array) -> rlx.Array:
        """The base's height over that at which a task starts."""
        return physics[..., 2] / self._robot.height

    def demonstrations(self, source: str | None = None) -> list[rlx.Demonstration]:
        """The env's own clips, or those at `source`. Their arrays are read-only, and shared within the process."""
        clips = self._clips if source is None else self._clips_of(self._settings, source)
        return clips.demonstrations(self._state_observer)

    def whole_motions(self, source: str | None = None) -> dict[str, rlx.Array]:
        """The physics states of the env's own motions, or of those at `source`, before they are cut into clips."""
        clips = self._clips_of(self._settings, source, is_cut=False)
        return {name: clips.physics[rows] for name, rows in clips.rows.items()}

    def task_starts(self) -> rlx.Array:
        """Standing in the nominal pose, whatever the default pose, so that all runs start alike."""
        return np.tile(states.standing(self._robot), (self.spec.num_envs, 1))

    def reward_tasks(self) -> Sequence[str]:
        return self._tasks.standard

    def rewards(self, tasks: Sequence[str], physics: rlx.Array) -> rlx.Array:
        """Of shape (tasks, states). A name may hold any speed, heading or height."""
        return self._tasks.compute(tasks, states.checked(self._robot, physics), self._feature_reader)

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        return {}

    def at_rest(self, physics: rlx.Array) -> rlx.Array:
        """The same states with every velocity zero."""
        resting = np.array(physics)
        resting[..., self._robot.qpos_size :] = 0
        return resting

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Sets how often each clip starts an episode."""
        self._starts.set_priorities(weights)

    def control_interface(self) -> dict[str, Any]:
        """What `rlx export` attaches to a policy."""
        return control_interface(self._robot, self._settings, self.default_pose)

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """One robot as it is now, as RGB bytes of shape (height, width, 3)."""
        camera = Camera(follow=self._robot.links[0], distance=2.4 * self._robot.view, azimuth=140, elevation=-12)
        return self.simulator.picture(index, width, height, camera)

    def picture_with_paths(
        self, travelled: rlx.Array, planned: rlx.Array, since: int, width: int, height: int
    ) -> rlx.Array:
        paths = [travelled[:, :2], states.path_from(travelled[since], planned)]
        camera = Camera(follow=self._robot.links[0], distance=2.9 * self._robot.view, azimuth=115, elevation=-20)
        return self.simulator.picture(0, width, height, camera, paths)

    def state_dict(self) -> rlx.State:
        return {
            "simulator": self.simulator.state_dict(),
            "rng": self._rng.bit_generator.state,
            "timed": self._timed,
            "clips": list(self._clips.rows),
            **self._arrays(),
            **self._disturbances.state_dict(),
        }

    def load_state_dict(self, state: rlx.State) -> None:
        if list(state["clips"]) != list(self._clips.rows):
            raise rlx.InputError(f"env.motions: {self._settings.motions} does not hold the clips of the saved run")
        self.simulator.load_state_dict(state["simulator"])
        self._rng.bit_generator.state = state["rng"]
        self._timed = bool(state["timed"])
        for name, array in self._arrays().items():
            array[:] = state[name]
        self._disturbances.load_state_dict(state)

    def close(self) -> None:
        self.simulator.close()

    def _arrays(self) -> dict[str, rlx.Array]:
        return {
            "priorities": self._starts.weights,
            "last_action": self._last_action,
            "next_history": self._next_history,
            "episode_steps": self._episode_steps,
            "fallen_steps": self._fallen_steps,
        }

    @cached_property
    def _state_observer(self) -> observations.StateObserver:
        groups, settings = _physics_groups(self._settings), self._settings
        legacy_spin = getattr(settings, "legacy_angular_velocity", False)
        return observations.StateObserver(
            self._robot, self.simulator.model, self.default_pose, groups, legacy_spin, settings.threads
        )

    @cached_property
    def _tasks(self) -> Tasks:
        return common_tasks(self._robot)

    @cached_property
    def _feature_reader(self) -> FeatureReader:
        return FeatureReader(self.simulator.model, self._robot, self._tasks.watched, self._settings.threads)

    def _physics(self) -> rlx.Array:
        return np.concatenate([self.simulator.qpos, self.simulator.qvel], axis=1)

    def _write(self, worlds: rlx.Array, physics: rlx.Array) -> None:
        self.simulator.reset(worlds)
        self.simulator.qpos[worlds] = physics[:, : self._robot.qpos_size]
        self.simulator.qvel[worlds] = physics[:, self._robot.qpos_size :]
        self.simulator.forward(worlds)

    def _simulate(self, targets: rlx.Array) -> rlx.Array:
        """Runs one control step. Worlds that diverge go back to their last sound state, and are flagged."""
        before = self._physics()
        if self._disturbances.delays is None:
            self.simulator.ctrl[:] = targets
            diverged = self.simulator.step(self._robot.substeps)
        else:
            diverged = self._step_with_delays(targets, self._disturbances.delays)
        diverged |= (np.abs(self.simulator.qvel) > _DIVERGED_SPEED).any(axis=1)
        if diverged.any():
            self._write(np.flatnonzero(diverged), before[diverged])
        return diverged

    def _step_with_delays(self, targets: rlx.Array, delays: rlx.Array) -> rlx.Array:
        """Each robot's drives keep their old targets for its first `delays` physics steps."""
        diverged = np.zeros(len(targets), bool)
        for substep in range(self._robot.substeps):
            self.simulator.ctrl[delays == substep] = targets[delays == substep]
            diverged |= self.simulator.step(stage="velocity" if substep == self._robot.substeps - 1 else "none")
        self.simulator.ctrl[:] = targets
        return diverged

    def _count_step(self, physics: rlx.Array) -> rlx.Array:
        """Advances the episode clocks, and says which have run out."""
        self._episode_steps += 1
        over = self._episode_steps >= self._settings.episode_steps
        if self._settings.fallen_steps is not None:
            is_down = physics[:, 2] < (self._settings.fallen_height or self._robot.height / 2)
            self._fallen_steps[:] = (self._fallen_steps + 1) * is_down
            over |= self._fallen_steps >= self._settings.fallen_steps
        return over & self._timed

    def _start(self, worlds: rlx.Array, physics: rlx.Array) -> dict[str, rlx.Array]:
        self._write(worlds, physics)
        for array in (self._last_action, self._next_history, self._episode_steps, self._fallen_steps):
            array[worlds] = 0
        self._disturbances.begin_episodes(worlds)
        if self._disturbances.delays is not None:
            # Until the first action arrives, the drives hold the starting pose.
            self.simulator.ctrl[worlds] = physics[:, self._robot.angles]
        return self._observe(worlds, physics.astype(np.float64))

    def _observe(self, worlds: rlx.Array | slice, physics: rlx.Array) -> dict[str, rlx.Array]:
        """What the robots sense now. It also enters their history, so it is called once per state."""
        obs = observations.observe(self._robot, physics, self.default_pose, self._computed_groups, self._bodies, worlds)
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
            state[:, : self._robot.joints] -= self._disturbances.joint_offsets[worlds]
            if self._settings.noise:
                state += (2 * self._rng.random(state.shape, np.float32) - 1) * self._noise
        if self._keeps_history:
            obs["history_actor"] = history = self._next_history[worlds]
            shifted = observations.next_history(history, obs["state"], obs["last_action"])
            if isinstance(worlds, slice):  # The caller keeps the old array, which saves two copies a step.
                self._next_history = shifted
            else:
                self._next_history[worlds] = shifted
        return {name: obs[name] for name in self._settings.groups}


def _physics_groups(settings: TaskSettings) -> tuple[str, ...]:
    return tuple(name for name in settings.groups if name in PHYSICS_GROUPS)
