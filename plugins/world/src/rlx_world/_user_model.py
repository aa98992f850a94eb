"""The task of a user's own model."""

from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

import rlx
from rlx_world._models import is_urdf, load_spec
from rlx_world._simulator import Simulator
from rlx_world._streams import Streams
from rlx_world._task import Task
from rlx_world.clips.starts import ClipStarts
from rlx_world.settings import MujocoSettings


class UserModel(Task):
    Settings = MujocoSettings
    settings: MujocoSettings

    @property
    def name(self) -> str:
        return str(self.settings.model or self.settings.menagerie)

    def start(self) -> str | None:
        return self.settings.keyframe

    def clips(self) -> dict[str, rlx.Array]:
        return self._clips

    @cached_property
    def _clips(self) -> dict[str, rlx.Array]:
        return {} if self.settings.demonstrations is None else self.read_clips(self.settings.demonstrations)

    @cached_property
    def clip_starts(self) -> ClipStarts | None:
        return ClipStarts(self.clip_frames()) if self._clips else None

    @cached_property
    def _clip_states(self) -> rlx.Array:
        return np.concatenate(list(self._clips.values()))

    def place(self, simulator: Simulator, rows: rlx.Array, streams: Streams) -> None:
        if self.clip_starts:
            whether, which, where = streams.uniform(rows, 3, 0, 1).T
            (starts, stops), chosen = self.clip_starts.rows(which), whether < self.settings.demonstration_starts
            states, nq = self._clip_states[(stops - 1 - (where * (stops - starts)).astype(int))[chosen]], self.model.nq
            simulator.qpos[rows[chosen]] = states[:, :nq]
            simulator.qvel[rows[chosen]] = states[:, nq : nq + self.model.nv]

    def control_ranges(self) -> rlx.Array:
        own, implied = self.model.actuator_ctrlrange, implied_ranges(self.model)
        lacking = (own[:, 0] >= own[:, 1]) & (implied[:, 0] < implied[:, 1]) & self.settings.normalize_actions
        if self.settings.ranges_from_joints:
            return np.where(lacking[:, None], implied, own)
        for index in np.flatnonzero(lacking)[:1]:
            self.notices.append(
                f"{self.name}: {lacking.sum()} actuators have no control range, so an action of 1 is a control of "
                f"1, where a limit allows {implied[index, 1]:g}. To use the limits, set ranges_from_joints=true"
            )
        return own

    def middle_scale(self) -> float:
        settings = self.settings
        if settings.scale_about_middle:
            return 1.0
        if settings.normalize_actions and settings.action_scale != 1 and self.model.actuator_ctrlrange.sum(1).any():
            self.notices.append(
                f"{self.name}: action_scale shrinks its control ranges towards zero, which may lie outside them. "
                "To narrow them about their middles, set scale_about_middle=true"
            )
        return settings.action_scale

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
        if self.settings.armature is None:
            self.notices.append(
                f"{self.name}: a URDF gives its joints no rotor inertia, so light links may diverge. "
                "Set armature, such as to 0.01, or to 0 to do without"
            )
        if spec.actuators:
            return
        followers = [each.name1 for each in spec.equalities if each.type == mujoco.mjtEq.mjEQ_JOINT]
        if followers and self.settings.drive_followers:
            self.notices.append(
                f"{self.name}: {followers[0]} only follows another joint, but has a motor and an action. "
                "To leave such joints without, set drive_followers=false"
            )
        # A URDF has no actuators, so each joint gets a motor as strong as its effort limit.
        for joint in spec.joints:
            is_driven = self.settings.drive_followers or joint.name not in followers
            if is_driven and joint.type in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE):
                spec.add_actuator(
                    name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=joint.actfrcrange
                )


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
        joint, gear, gain = (
            model.actuator_trnid[index, 0],
            model.actuator_gear[index, 0],
            model.actuator_gainprm[index, 0],
        )
        if model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE and gear * gain:
            own = model.actuator_forcerange[index]
            ranges[index] = (own if own.any() else model.jnt_actfrcrange[joint] / gear) / gain
        elif gain == -model.actuator_biasprm[index, 1]:
            ranges[index] = model.jnt_range[joint] * gear
    return np.sort(ranges, axis=1)
