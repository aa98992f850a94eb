"""The task of BFM-Zero (arXiv 2511.04131) on batched MuJoCo, for whichever robot a subclass gives."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

import rlx
from rlx_legged import _balance, _penalties, _states
from rlx_legged._clips import Clips, Library, load_clips
from rlx_legged._interface import control_interface
from rlx_legged._model import Assembly, link_id
from rlx_legged._observations import StateObserver, group_sizes, observe, physics_groups
from rlx_legged._observer import Observer
from rlx_legged._portrait import facts, portrait
from rlx_legged._poser import Poser
from rlx_legged._robot import CONTROL_PERIOD, Robot
from rlx_legged._simulation import Simulation
from rlx_legged._starts import Starts
from rlx_legged._symmetry import legged_spec
from rlx_legged._terrain import ground_height
from rlx_legged.reward_tasks import TASK_STEPS, FeatureReader, Tasks, common_tasks
from rlx_legged.settings import STARTER, TaskSettings
from rlx_motions import find_files
from rlx_world import Camera, model_files

_WORLD_BYTES = 32_000
_UP = 0.65
"""The share of its standing height above which a robot that started on the floor can fall."""


class LeggedTask(rlx.Env):
    """Actions set PD targets; the reward is zero; episodes start in a frame of a motion clip.

    A physics state is MuJoCo's qpos followed by its qvel, with the base's height measured from the ground under it.

    Attributes:
        default_pose: The joint angles that a zero action asks for.
        simulator: The worlds.
    """

    @classmethod
    @abstractmethod
    def _assemble(cls, settings: Any) -> Assembly: ...

    @classmethod
    @abstractmethod
    def _library_of(cls, settings: Any, name: str | None) -> Library | None:
        """What makes the built-in motions of that name, if it is one."""

    @classmethod
    def plan(cls, settings: Any) -> rlx.EnvSpec:
        assembly = cls._assemble(settings)
        robot, clips = assembly.robot, cls._clips_of(settings, assembly.robot)
        if not isinstance(settings.default_pose, str) and len(settings.default_pose) != robot.joints:
            raise rlx.InputError(f"env.default_pose: has {len(settings.default_pose)} angles for {robot.joints} joints")
        if settings.payload and settings.payload.link:
            link_id(assembly.model, settings.payload.link, "env.payload.link")
        sizes, clip_groups = group_sizes(robot), physics_groups(settings.groups)
        clip_floats = len(clips.physics) * (robot.physics_size + sum(sizes[name] for name in clip_groups))
        boxes = [(name, spaces.Box(-np.inf, np.inf, (sizes[name],), np.float32)) for name in settings.groups]
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(boxes),
            action_space=spaces.Box(-1, 1, (robot.joints,), np.float32),
            episode_steps=settings.episode_steps,
            task_steps=TASK_STEPS,
            control_period=CONTROL_PERIOD,
            aux_terms=_penalties.WEIGHTS | ({_balance.TERM: _balance.WEIGHT} if "balance" in settings.groups else {}),
            physics_size=robot.physics_size,
            demonstration_groups=clip_groups if clips else (),
            demonstration_frames=clips.lengths,
            legged=replace(legged_spec(robot, settings), rise=cls._observed_rise(settings, robot)),
            memory_bytes=4 * clip_floats + _WORLD_BYTES * settings.num_envs,
            notices=assembly.notices + clips.notices,
            facts=facts(assembly, cls._default_pose(settings, robot)),
        )

    @classmethod
    def portrait(cls, settings: Any) -> rlx.Array:
        return portrait(cls._assemble(settings), settings)

    @classmethod
    def files_at(cls, path: str) -> list[Path]:
        return model_files(path) if Path(path).is_file() else find_files(path)[0]

    @classmethod
    def derived_settings(cls, settings: Any) -> dict[str, Any]:
        if settings.default_pose != "motions_mean":
            return {}
        return {"default_pose": cls._default_pose(settings, cls._assemble(settings).robot).tolist()}

    @classmethod
    def _default_pose(cls, settings: TaskSettings, robot: Robot) -> rlx.Array:
        if settings.default_pose == "motions_mean":
            return cls._clips_of(settings, robot).physics[:, robot.angles].mean(axis=0, dtype=np.float64)
        is_nominal = settings.default_pose == "nominal"
        return np.array(robot.standing_qpos[robot.angles] if is_nominal else settings.default_pose)

    @classmethod
    def _clips_of(cls, settings: TaskSettings, robot: Robot, source: str | None = None, is_cut: bool = True) -> Clips:
        """The env's own clips, or all of those at `source`."""
        is_own, source = source is None, settings.motions if source is None else source
        seconds = settings.clip_seconds if is_cut else None
        min_height = settings.min_clip_height if is_cut and is_own else None
        library = cls._library_of(settings, source)
        added = cls._library_of(settings, STARTER) if settings.with_starter and is_own and not library else None
        return load_clips(source, robot, settings.motion_format, seconds, min_height, library, added)

    @classmethod
    def _rise_of(cls, settings: TaskSettings, robot: Robot) -> Clips:
        library = cls._library_of(settings, settings.rise)
        rise = load_clips(settings.rise, robot, settings.motion_format, None, library=library)
        heights = rise.physics[:, 2] / robot.height
        if rise and not (len(rise) == 1 and heights[0] < _UP < heights[-1]):
            raise rlx.InputError(f"env.rise: {settings.rise} must hold one motion that begins lying and ends standing")
        return rise

    @classmethod
    def _observed_rise(cls, settings: TaskSettings, robot: Robot) -> rlx.Obs | None:
        if not (rise := cls._rise_of(settings, robot)):
            return None
        obs = observe(robot, rise.physics, cls._default_pose(settings, robot), ["state"])
        return obs | {"height": rise.physics[:, 2]}

    def __init__(self, settings: TaskSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self._settings, self._assembly = settings, self._assemble(settings)
        self._robot = robot = self._assembly.robot
        self._rng = np.random.default_rng(context.seed)
        self._clips = self._clips_of(settings, robot)
        self._starts = Starts(robot, settings, self._clips, self._rise_of(settings, robot), self._rng)
        self.default_pose = self._default_pose(settings, robot)
        self.default_pose.flags.writeable = False
        self._target_scale = robot.gains.target_scale

        self._simulation = Simulation(self._assembly.scene(settings).compile(), robot, settings, self._rng)
        self.simulator = self._simulation.simulator
        self._penalties = _penalties.Penalties(self.simulator, robot)
        self._observe = Observer(self._simulation, robot, settings, self.default_pose, self._penalties, self._rng)
        self._timed = True
        self._last_action = np.zeros((settings.num_envs, robot.joints), np.float32)
        self._episode_steps = np.zeros(settings.num_envs, np.int64)
        self._fallen_steps = np.zeros(settings.num_envs, np.int64)

    def reset(self) -> rlx.Obs:
        self._timed = True
        return self._start(np.arange(self.spec.num_envs))

    def start_from(self, physics: rlx.Array) -> rlx.Obs:
        """Puts each robot in a state. Noise and randomisation stay on; time limits are off until `reset`."""
        physics = _states.checked(self._robot, physics)
        if len(physics) != self.spec.num_envs:
            raise rlx.InputError(f"need a state for each of {self.spec.num_envs} environments, not {len(physics)}")
        self._timed = False
        return self._start(np.arange(len(physics)), physics)

    def step(self, action: rlx.Array) -> rlx.Step:
        if np.shape(action) != self._last_action.shape:
            raise rlx.InputError(f"actions must have shape {self._last_action.shape}, not {np.shape(action)}")
        if np.isnan(action).any():
            raise rlx.RunError("the robot was given an action that is NaN: the policy has diverged")
        scaled = np.clip(action, -1, 1).astype(np.float32) * np.float32(self._robot.action_scale)
        diverged = self._simulation.step(
            self.default_pose + self._simulation.joint_offsets + self._target_scale * scaled
        )
        aux = self._penalties(scaled - self._last_action)
        self._last_action[:] = scaled

        physics = self._simulation.physics()
        truncated = self._count_step(physics) & ~diverged
        obs = next_obs = self._observe(slice(None), physics, self._last_action, self._episode_steps)
        if "balance" in obs:
            aux = np.column_stack([aux, _balance.imbalance(self._robot, obs["balance"], physics)])
        aux[diverged] = 0
        if len(ended := np.flatnonzero(truncated | diverged)):
            obs = {name: values.copy() for name, values in next_obs.items()}
            for name, values in self._start(ended).items():
                obs[name][ended] = values
        return rlx.Step(
            obs=obs,
            next_obs=next_obs,
            reward=np.zeros(len(physics), np.float32),
            terminated=diverged,
            truncated=truncated,
            info={"aux": aux, "physics": physics.astype(np.float32)},
        )

    def _start(self, worlds: rlx.Array, physics: rlx.Array | None = None) -> dict[str, rlx.Array]:
        if physics is None:
            physics = self._simulation.scattered(self._starts.draw(worlds))
        for array in (self._last_action, self._observe.next_history, self._episode_steps, self._fallen_steps):
            array[worlds] = 0
        # A count of -1 marks a robot that has yet to get up.
        self._fallen_steps[worlds] -= self._starts.on_floor[worlds]
        physics = self._simulation.start(worlds, physics)
        return self._observe(worlds, physics, self._last_action[worlds], self._episode_steps[worlds])

    def _count_step(self, physics: rlx.Array) -> rlx.Array:
        """Advances the episode clocks, and says which have run out."""
        self._episode_steps += 1
        over = self._episode_steps >= self._settings.episode_steps
        if self._settings.fallen_steps is not None:
            is_down = physics[:, 2] < (self._settings.fallen_height or self._robot.height / 2)
            has_been_up = (self._fallen_steps >= 0) | (physics[:, 2] > _UP * self._robot.height)
            self._fallen_steps[:] = np.where(has_been_up, (self._fallen_steps.clip(0) + 1) * is_down, -1)
            over |= self._fallen_steps >= self._settings.fallen_steps
        return over & self._timed

    def actions_for(self, angles: rlx.Array) -> rlx.Array:
        """The actions whose PD targets are nearest to these joint angles."""
        return np.clip((angles - self.default_pose) / self._robot.reach, -1, 1).astype(np.float32)

    def observe_physics(self, physics: rlx.Array) -> rlx.Obs:
        """The groups that depend on the state alone, free of noise, for any number of states."""
        return self._state_observer(_states.checked(self._robot, physics))

    def pose(self, physics: rlx.Array) -> rlx.Array:
        """The angles of the driven joints."""
        return physics[..., self._robot.angles]

    def base_pose(self, physics: rlx.Array) -> rlx.Array:
        """The base's x and y, its height above the ground, and its heading in radians."""
        return np.column_stack([physics[:, :3], _states.heading(physics)])

    def link_positions(self, physics: rlx.Array, links: Sequence[str] | None = None) -> rlx.Array:
        """Of shape (states, links, 3), with heights from the ground under the base. None gives the main ones."""
        bodies = [link_id(self._assembly.model, name) for name in (self._robot.links if links is None else links)]
        return self._poser.positions(_states.checked(self._robot, physics), bodies)

    def upright(self, physics: rlx.Array, reference: rlx.Array) -> rlx.Array:
        """Whether the base is near the reference's height and within 45 degrees of its tilt, at any heading."""
        return _states.upright(self._robot, physics, reference)

    def heading_velocity(self, physics: rlx.Array) -> rlx.Array:
        """The base's forward and leftward speed, and its rate of turning about the vertical."""
        return _states.heading_velocity(self._robot, physics)

    def relative_height(self, physics: rlx.Array) -> rlx.Array:
        """The base's height over that at which a task starts."""
        return physics[..., 2] / self._robot.height

    def at_rest(self, physics: rlx.Array) -> rlx.Array:
        """The same states with every velocity zero."""
        resting = np.array(physics)
        resting[..., self._robot.qpos_size :] = 0
        return resting

    def task_starts(self) -> rlx.Array:
        """Standing in the nominal pose, whatever the default pose, so that all runs start alike."""
        return np.tile(_states.standing(self._robot), (self.spec.num_envs, 1))

    def floor_starts(self) -> dict[str, rlx.Array]:
        """The nominal pose, lying on its `back`, `left` or `right`. A biped can also lie on its `front`."""
        return _states.lying(self._robot, self._assembly.model)

    def demonstrations(self, source: str | None = None) -> Clips:
        """The env's own clips, or those at `source`. Their arrays are read-only, and shared within the process."""
        clips = self._clips if source is None else self._clips_of(self._settings, self._robot, source)
        return clips.demonstrations(self._state_observer)

    def whole_motions(self, source: str | None = None) -> dict[str, rlx.Array]:
        """The physics states of the env's own motions, or of those at `source`, before they are cut into clips."""
        clips = self._clips_of(self._settings, self._robot, source, is_cut=False)
        return {clip.name: clip.physics for clip in clips}

    def left_out_clips(self) -> int:
        """How many of its own clips go below `min_clip_height`."""
        return self._clips.left_out

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Sets how often each clip starts an episode."""
        self._clips.set_priorities(weights)

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        return {}

    def reward_tasks(self) -> Sequence[str]:
        return self._tasks.standard

    def rewards(self, tasks: Sequence[str], physics: rlx.Array) -> rlx.Array:
        """Of shape (tasks, states). A name may hold any speed, heading or height."""
        return self._tasks.compute(tasks, _states.checked(self._robot, physics), self._feature_reader)

    def task_targets(self, task: str) -> dict[str, float]:
        """Whichever of `forward_speed`, `sideways_speed`, `turn_rate` and `height` a reward task asks for."""
        return self._tasks.targets(task)

    def control_interface(self) -> dict[str, Any]:
        """What `rlx export` attaches to a policy."""
        return control_interface(self._assembly, self._settings, self.default_pose)

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """One robot as it is now, as RGB bytes of shape (height, width, 3)."""
        camera = Camera(follow=self._robot.links[0], distance=2.4 * self._robot.view, azimuth=140, elevation=-12)
        return self.simulator.picture(index, width, height, camera)

    def picture_with_paths(
        self, travelled: rlx.Array, planned: rlx.Array, since: int, width: int, height: int
    ) -> rlx.Array:
        paths = [travelled[:, :2], _states.path_from(travelled[since], planned)]
        paths = [np.c_[path, ground_height(self._settings.terrain, path)] for path in paths]
        camera = Camera(follow=self._robot.links[0], distance=2.9 * self._robot.view, azimuth=115, elevation=-20)
        return self.simulator.picture(0, width, height, camera, paths)

    def state_dict(self) -> rlx.State:
        return {
            "simulator": self.simulator.state_dict(),
            "rng": self._rng.bit_generator.state,
            "timed": self._timed,
            "clips": list(self._clips.names),
            **self._arrays(),
        }

    def load_state_dict(self, state: rlx.State) -> None:
        if list(state["clips"]) != list(self._clips.names):
            raise rlx.InputError(f"env.motions: {self._settings.motions} does not hold the clips of the saved run")
        self.simulator.load_state_dict(state["simulator"])
        self._rng.bit_generator.state = state["rng"]
        self._timed = bool(state["timed"])
        for name, array in self._arrays().items():
            # A delay may have been switched on for this resume.
            array[:] = state.get(name, 0) if name == "delays" else state[name]

    def close(self) -> None:
        self.simulator.close()

    def _arrays(self) -> dict[str, rlx.Array]:
        return {
            "priorities": self._clips.priorities,
            "last_action": self._last_action,
            "next_history": self._observe.next_history,
            "episode_steps": self._episode_steps,
            "fallen_steps": self._fallen_steps,
            **self._simulation.arrays(),
        }

    @cached_property
    def _poser(self) -> Poser:
        """It has no payload, so that a payload changes no prompt."""
        return Poser(self._assembly.model, self._settings.threads)

    @cached_property
    def _state_observer(self) -> StateObserver:
        return StateObserver(self._robot, self._poser, self.default_pose, physics_groups(self._settings.groups))

    @cached_property
    def _tasks(self) -> Tasks:
        return common_tasks(self._robot)

    @cached_property
    def _feature_reader(self) -> FeatureReader:
        return FeatureReader(self._poser, self._robot, self._tasks.watched)
