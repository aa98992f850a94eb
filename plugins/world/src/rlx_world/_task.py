"""A model with its actions, observations, reward and endings. It holds no worlds, so it is cheap to build."""

import copy
import math
from collections.abc import Callable, Mapping, Set
from functools import cached_property
from typing import Any, ClassVar

import mujoco
import numpy as np
from gymnasium import spaces

import rlx
import rlx_motions
from rlx_world._functions import ResetFunction, UserFunction
from rlx_world._joints import Joints
from rlx_world._models import compile_spec
from rlx_world._pictures import Camera
from rlx_world._simulator import Simulator, Stage
from rlx_world._state import WRITABLE_FIELDS, TrialState, WorldState
from rlx_world._streams import Draws, Streams
from rlx_world.settings import WorldSettings

FUNCTION_KEYS = ("reward", "termination", "observation", "reset")
_BODY = mujoco.mjtObj.mjOBJ_BODY
_NET_FORCE = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]
_FOUND = [1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1]
# MuJoCo fills these fields only if a sensor needs them.
_SENSOR_THAT_FILLS = dict.fromkeys(("cacc", "cfrc_int", "cfrc_ext"), mujoco.mjtSensor.mjSENS_FRAMELINACC) | (
    dict.fromkeys(("subtree_linvel", "subtree_angmom"), mujoco.mjtSensor.mjSENS_SUBTREELINVEL)
)


class Task:
    """Subclasses give the model, and may give a reward and endings of their own."""

    Settings: ClassVar[type[WorldSettings]]
    aux_terms: ClassVar[tuple[tuple[str, float], ...]] = ()
    """The name and suggested weight of each column of `aux`."""
    name = "model"
    """What messages call the model."""
    start: str | None = None
    """The keyframe in which episodes start."""

    def __init__(
        self,
        settings: Any,
        source: mujoco.MjSpec | mujoco.MjModel | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        self.settings = settings
        self.notices: list[str] = []
        self._spec: mujoco.MjSpec | None = None
        if isinstance(source, mujoco.MjModel):
            self.model = self._with_options(copy.copy(source))
        else:
            self._spec = self.build_spec(source)
            if settings.randomization.center_of_mass:
                # MuJoCo's shortcut for simple bodies assumes that their mass is centred on their frame.
                for body in self._spec.bodies[1:]:
                    body.simple = False
            self._compile()
        loaded = range(1, self.model.nbody if "contact_forces" in settings.observe else 1)
        self._force_columns = self._add_contact_sensors(list(loaded), _NET_FORCE, "observe")
        touching = [self._id_of("body", name, "terminate_on_contact") for name in settings.terminate_on_contact]
        self._touch_columns = self._add_contact_sensors(touching, _FOUND, "terminate_on_contact")
        self.keyframe = -1 if self.start is None else self._id_of("key", self.start, "keyframe")
        self.joints = Joints(self.model)
        self._root = self._find_root()

        given = {key: getattr(settings, key) for key in FUNCTION_KEYS} | {**(functions or {})}
        self._reward = given["reward"] and UserFunction("reward", given["reward"])
        self._termination = given["termination"] and UserFunction("termination", given["termination"])
        self._observation = given["observation"] and UserFunction("observation", given["observation"])
        self._reset = given["reset"] and ResetFunction("reset", given["reset"])
        self._models: dict[frozenset[str], mujoco.MjModel] = {}
        self._plan_fields()

        self.control_period = float(self.model.opt.timestep * settings.frame_skip)
        limits = [settings.episode_steps]
        if settings.time_limit is not None:
            limits.append(max(1, math.ceil(round(min(settings.time_limit / self.control_period, 2**62), 6))))
        self.episode_steps: int | None = min((limit for limit in limits if limit), default=None)
        self._plan_actions()

    @cached_property
    def clips(self) -> rlx_motions.Clips:
        """The task's own demonstrations."""
        return rlx_motions.Clips.join({})

    def read_clips(self, source: str, *reading: Any) -> rlx_motions.Clips:
        """Those in the files at `source`. `reading` is passed on to `read_motions`."""
        robot, states = rlx_motions.qpos_skeleton(self.model), {}
        for motion in rlx_motions.read_motions(source, robot, *reading):
            self.notices += motion.notices
            # Files hold no activations.
            physics = rlx_motions.resample(motion, robot, self.control_period)
            states[motion.name] = np.pad(physics, ((0, 0), (0, self.model.na)))
        return rlx_motions.Clips.join(states)

    def build_spec(self, source: mujoco.MjSpec | None) -> mujoco.MjSpec:
        raise NotImplementedError

    def place(self, simulator: Simulator, rows: rlx.Array, streams: Streams) -> None:
        """May move the worlds `rows`, which have just been reset, away from that keyframe."""

    def apply_reset(self, simulator: Simulator, rows: rlx.Array, streams: Streams) -> None:
        """Lets the user's reset function move those worlds further."""
        if self._reset and len(rows):
            start = simulator.qpos[rows], simulator.qvel[rows]
            simulator.qpos[rows], simulator.qvel[rows] = self._reset(self.model, *start, Draws(streams, rows))

    def model_for(self, fields: frozenset[str]) -> mujoco.MjModel:
        """The model or, if it does not compute all of these derived fields, a copy that does."""
        if not (fields <= self.derived_fields or fields in self._models):
            self._models[fields] = self._model_computing(fields, self._spec and self._spec.copy())
        return self._models.get(fields, self.model)

    def camera(self) -> Camera:
        """Follows a robot that can travel, from far enough to see all of it."""
        if not (self._floats() or self.model.jnt_type[0] == mujoco.mjtJoint.mjJNT_SLIDE):
            return Camera()
        model, data = self.model, mujoco.MjData(self.model)
        mujoco.mj_kinematics(model, data)
        own = model.body_rootid[model.geom_bodyid] == model.body_rootid[self._root]
        reach = np.linalg.norm(data.geom_xpos[own] - data.xpos[self._root], axis=1) + model.geom_rbound[own]
        return Camera(follow=self._root, distance=3 * reach.max(initial=0.1), elevation=-20)

    def joint_positions(self, qpos: rlx.Array) -> rlx.Array:
        return qpos

    def observed_positions(self, qpos: rlx.Array) -> rlx.Array:
        return self.joint_positions(qpos)

    def groups(self, obs: rlx.Array) -> dict[str, rlx.Array]:
        """What an rlx agent sees of observations."""
        return self.own_groups(obs) | {name: obs[:, columns] for name, columns in self.settings.subgroups.items()}

    def own_groups(self, obs: rlx.Array) -> dict[str, rlx.Array]:
        return {"state": obs}

    def force_columns(self) -> dict[str, tuple[int, ...]]:
        """The columns of each group that hold contact forces."""
        is_force, forces = np.zeros((1, *self.observation_space.shape), np.float32), self._force_columns
        if self._observation or forces.start == forces.stop:
            return {}
        is_force[:, forces.start - forces.stop :] = 1
        groups = {"state": is_force} | {name: is_force[:, list(own)] for name, own in self.settings.subgroups.items()}
        return {name: tuple(np.flatnonzero(marks).tolist()) for name, marks in groups.items() if marks.any()}

    def aux(self, qpos: rlx.Array, action: rlx.Array) -> rlx.Array:
        """The auxiliary terms of the actions, which led to `qpos`."""
        raise NotImplementedError

    def own_reward(self, state: WorldState) -> rlx.Array:
        return np.zeros(len(state.qpos))

    def own_termination(self, state: WorldState) -> rlx.Array:
        return np.zeros(len(state.qpos), bool)

    def control_ranges(self) -> rlx.Array:
        """What normalised actions are mapped to."""
        return self.model.actuator_ctrlrange

    def controls(self, action: rlx.Array) -> rlx.Array:
        return action * self._gain + self._offset

    def observe(self, state: WorldState) -> rlx.Array:
        if self._observation:
            return self._observation(self.model, state)
        wanted, parts = self.settings.observe, []
        if "joint_positions" in wanted:
            parts.append(self.observed_positions(state.qpos))
        if "joint_velocities" in wanted:
            parts.append(state.qvel)
        if "link_transforms" in wanted:
            transforms = np.concatenate([state.xpos[:, 1:], state.xquat[:, 1:]], axis=2, dtype=np.float32)
            parts.append(transforms.reshape(len(transforms), 7 * (self.model.nbody - 1)))
        if "contact_forces" in wanted:
            parts.append(state.sensordata[:, self._force_columns])
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def reward(self, state: WorldState, action: rlx.Array) -> rlx.Array:
        return self._reward(self.model, state, action) if self._reward else self.own_reward(state)

    def terminated(self, state: WorldState) -> rlx.Array:
        ended = self.own_termination(state)
        if self.settings.terminate_on_contact:
            ended |= state.sensordata[:, self._touch_columns].any(axis=1)
        if self.settings.terminate_at_joint_limit:
            ended |= self.joints.at_limit(state.qpos)
        if (lowest := self.settings.terminate_below_height) is not None:
            ended |= (state.qpos[:, 2] if self._floats() else state.xpos[:, self._root, 2]) < lowest
        if self._termination:
            ended |= self._termination(self.model, state)
        return ended

    def _floats(self) -> bool:
        return bool(self.model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE)

    def _compile(self) -> None:
        self.model = self._with_options(compile_spec(self._spec, self.name, self.notices))

    def _with_options(self, model: mujoco.MjModel) -> mujoco.MjModel:
        for key in ("timestep", "gravity", "iterations"):
            if (value := getattr(self.settings, key)) is not None:
                setattr(model.opt, key, value)
        if solver := self.settings.solver:
            model.opt.solver = getattr(mujoco.mjtSolver, f"mjSOL_{solver.upper()}")
        if integrator := self.settings.integrator:
            model.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
        return model

    def _id_of(self, kind: str, name: str, key: str) -> int:
        """The id of the model's body or key of that name, which the setting `key` gives."""
        names = [getattr(self.model, kind)(index).name for index in range(getattr(self.model, f"n{kind}"))]
        if not name or name not in names:
            known, what = ", ".join(filter(None, names)) or "none", "body " if kind == "body" else ""
            raise rlx.InputError(f"{key}: {self.name} has no {what}{name!r}; it has {known}")
        return names.index(name)

    def _find_root(self) -> int:
        """The first moving body. Also refuses settings that the model's joints cannot serve."""
        if not self.model.njnt:
            raise rlx.InputError(f"{self.name} has no joints, so nothing in it can move")
        if self.settings.terminate_at_joint_limit and not self.model.jnt_limited.any():
            raise rlx.InputError(f"terminate_at_joint_limit: no joint of {self.name} has a limit")
        if self.settings.pushes and mujoco.mjtJoint.mjJNT_FREE not in list(self.model.jnt_type):
            raise rlx.InputError(f"pushes: {self.name} has no free joint to push")
        return int(self.model.jnt_bodyid[0])

    def _editable(self, spec: mujoco.MjSpec | None, reason: str) -> mujoco.MjSpec:
        if spec is None:
            raise rlx.InputError(f"{reason} adds sensors to the model, so give a file or an MjSpec, not an MjModel")
        if self.model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_SENSOR:
            raise rlx.InputError(f"{reason} needs sensors, which {self.name} disables")
        return spec

    def _add_contact_sensors(self, bodies: list[int], parameters: list[int], key: str) -> slice:
        """Adds one sensor per body after the model's own, and returns their columns in `sensordata`."""
        first = self.model.nsensordata
        if bodies:
            spec = self._editable(self._spec, key)
            by_id = {body.id: body for body in spec.bodies}
            for index in bodies:
                by_id[index].name = by_id[index].name or f"rlx_body_{index}"
                # The sensor gives the force on its second object, so the body goes there.
                spec.add_sensor(
                    type=mujoco.mjtSensor.mjSENS_CONTACT, reftype=_BODY, refname=by_id[index].name, intprm=parameters
                )
            self._compile()
        return slice(first, self.model.nsensordata)

    def _model_computing(self, fields: Set[str], spec: mujoco.MjSpec | None) -> mujoco.MjModel:
        """A model that computes these fields. The sensors that this takes are added to `spec`."""
        if "qfrc_inverse" in fields:
            raise rlx.InputError("a function reads state.qfrc_inverse, which stepping does not compute")
        model = self.model
        for field in sorted(fields & _SENSOR_THAT_FILLS.keys()):
            spec = self._editable(spec, f"state.{field}")
            spec.add_sensor(type=_SENSOR_THAT_FILLS[field], objtype=_BODY, objname="world")
            model = self._with_options(compile_spec(spec, self.name))
        if "energy" in fields:
            model = copy.copy(model)
            model.opt.enableflags |= mujoco.mjtEnableBit.mjENBL_ENERGY.value
        return model

    def _plan_fields(self) -> None:
        """Tries the functions out, to learn the size of an observation and which fields must be computed."""
        # A reward or termination function may hold arrays with a row for every world.
        rows = self.settings.num_envs if self._reward or self._termination else 2
        trial = TrialState(self.model, self.keyframe, rows)
        if self._reward:
            self._reward.try_out(self.model, trial, np.zeros((rows, self.model.nu)))
        for function in (self._termination, self._observation):
            if function:
                function.try_out(self.model, trial)
        self.terminated(trial)
        read_for_more_than_forces = set(trial.fields_read)
        self.observe(trial)
        self.derived_fields: set[str] = trial.fields_read - WRITABLE_FIELDS
        self.model = self._model_computing(self.derived_fields, self._spec)
        if self._reset:
            start = trial.qpos[:2].copy(), trial.qvel[:2].copy()
            self._reset.try_out(self.model, *start, Draws(Streams(2), np.arange(len(start[0]))))

        # Contact forces are those of the last substep, so they alone need nothing computed after it.
        refresh = (self.derived_fields - {"sensordata"}) or "sensordata" in read_for_more_than_forces
        self.step_stage: Stage = "velocity" if refresh else "none"
        self.reset_stage: Stage = "acceleration" if self.derived_fields else "none"
        size = self.observe(TrialState(self.model, self.keyframe, 1)).shape[1]
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float32)
        for name, columns in self.settings.subgroups.items():
            if name in self.own_groups(np.zeros((0, size), np.float32)):
                raise rlx.InputError(f"subgroups: the env already has a group {name!r}")
            if max(columns) >= size:
                raise rlx.InputError(f"subgroups.{name}: `state` has columns 0 to {size - 1}, and no {max(columns)}")
        self.group_sizes = {name: x.shape[1] for name, x in self.groups(np.zeros((0, size), np.float32)).items()}

    def _plan_actions(self) -> None:
        scale, limited = self.settings.action_scale, self.model.actuator_ctrllimited.astype(bool)
        low, high = self.control_ranges().T
        if self.settings.normalize_actions:
            ranged = low < high
            self._gain = scale * np.where(ranged, (high - low) / 2, 1)
            self._offset = np.where(ranged, (high + low) / 2, 0)
            self.action_space = spaces.Box(-1.0, 1.0, (self.model.nu,), np.float32)
        else:
            self._gain, self._offset = np.full(self.model.nu, scale), np.zeros(self.model.nu)
            bounds = np.where(limited, [low / scale, high / scale], [[-np.inf], [np.inf]]).astype(np.float32)
            self.action_space = spaces.Box(*bounds)
