"""The task of a user's own model."""

from functools import cached_property
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

import rlx
import rlx_motions
from rlx_world._models import is_urdf, load_spec
from rlx_world._simulator import Simulator
from rlx_world._streams import Streams
from rlx_world._task import Task
from rlx_world.settings import MujocoSettings

_SCALAR_JOINTS = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
_ARMATURE_PER_EFFORT = 0.00025


class UserModel(Task):
    Settings = MujocoSettings
    settings: MujocoSettings

    def __init__(self, settings: MujocoSettings, *given: Any) -> None:
        self.name, self.start = str(settings.model or settings.menagerie), settings.keyframe
        super().__init__(settings, *given)

    @cached_property
    def clips(self) -> rlx_motions.Clips:
        source = self.settings.demonstrations
        return rlx_motions.Clips.join({}) if source is None else self.read_clips(source)

    def read_clips(self, source: str, *reading: Any) -> rlx_motions.Clips:
        return super().read_clips(source, self.settings.motion_format, self.settings.demonstration_fps)

    def place(self, simulator: Simulator, rows: rlx.Array, streams: Streams) -> None:
        if self.clips:
            whether, which, where = streams.uniform(rows, 3, 0, 1).T
            (starts, stops), chosen = self.clips.spans(which), whether < self.settings.demonstration_starts
            states, nq = self.clips.physics[(stops - 1 - (where * (stops - starts)).astype(int))[chosen]], self.model.nq
            simulator.qpos[rows[chosen]] = states[:, :nq]
            simulator.qvel[rows[chosen]] = states[:, nq : nq + self.model.nv]

    def control_ranges(self) -> rlx.Array:
        own, given = self.model.actuator_ctrlrange, self.settings.control_ranges
        if given is None:
            return np.where(own[:, :1] < own[:, 1:], own, implied_ranges(self.model))
        if len(given) != len(own):
            raise rlx.InputError(f"control_ranges: has {len(given)} ranges, and {self.name} has {len(own)} actuators")
        return np.reshape(given, own.shape)

    def build_spec(self, source: mujoco.MjSpec | None) -> mujoco.MjSpec:
        if source is None:
            file = Path(self.settings.model).expanduser() if self.settings.model else _menagerie_file(self.name)
            spec = load_spec(file)
            if is_urdf(file):
                self._complete_urdf(spec, file)
        else:
            spec = source.copy()
        for joint in spec.joints:
            if self.settings.armature and joint.type == mujoco.mjtJoint.mjJNT_HINGE:
                joint.armature = joint.armature or self.settings.armature
        if self.settings.floating_base_height is not None:
            root = spec.worldbody.first_body()
            if root is None or root.joints:
                raise rlx.InputError(f"floating_base_height: {self.name} has no fixed root body to free")
            root.add_freejoint()
            root.pos[2] = self.settings.floating_base_height
        if self.settings.floor:
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1, conaffinity=1)
            spec.worldbody.add_light(pos=[0, 0, 4], type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
        return spec

    def _complete_urdf(self, spec: mujoco.MjSpec, file: Path) -> None:
        # MuJoCo would merge away the links on fixed joints, which is what feet and tools usually are.
        if "fusestatic" not in rlx.decode_text(file.read_bytes()):
            spec.compiler.fusestatic = False
        joints = [joint for joint in spec.joints if joint.type in _SCALAR_JOINTS]
        if self.settings.armature is None:
            for joint in joints:
                joint.armature = joint.armature or _ARMATURE_PER_EFFORT * joint.actfrcrange[1]
        if spec.actuators:
            return
        names, motors = [joint.name for joint in joints], self.settings.motors
        if motors is None:
            followers = [each.name1 for each in spec.equalities if each.type == mujoco.mjtEq.mjEQ_JOINT]
            motors = tuple(name for name in names if name not in followers)
        if unknown := [name for name in motors if name not in names]:
            raise rlx.InputError(f"motors: {self.name} has no joint {unknown[0]!r}; it has {', '.join(names)}")
        # A URDF has no actuators, so each joint gets a motor as strong as its effort limit.
        for joint in joints:
            if joint.name in motors:
                spec.add_actuator(
                    name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=joint.actfrcrange
                )


def skeleton_of_file(model: str) -> rlx_motions.Skeleton:
    """For `rlx motions --env mujoco`."""
    return rlx_motions.qpos_skeleton(UserModel(MujocoSettings(model=model)).model)


def _menagerie_file(name: str) -> Path:
    try:
        import mujoco_menagerie
    except ImportError:
        raise rlx.InputError("menagerie: the package is missing; run `pip install mujoco-menagerie`") from None
    robot, _, entry = name.partition("/")
    try:
        found = mujoco_menagerie.get(robot)
        found.entry(entry or None)  # A wrong name is refused before the download.
        return found.xml(entry or None)
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        raise rlx.InputError(f"menagerie: {error}") from None


def implied_ranges(model: mujoco.MjModel) -> rlx.Array:
    """The controls that each motor's force limit or each position servo's joint allows. Zeros if there is no limit."""
    ranges = np.zeros((model.nu, 2))
    for index in np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT):
        joint, gear = model.actuator_trnid[index, 0], model.actuator_gear[index, 0]
        gain = model.actuator_gainprm[index, 0]
        if model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE and gear * gain:
            own = model.actuator_forcerange[index]
            ranges[index] = (own if own.any() else model.jnt_actfrcrange[joint] / gear) / gain
        elif gain == -model.actuator_biasprm[index, 1]:
            ranges[index] = model.jnt_range[joint] * gear
    return np.sort(ranges, axis=1)
