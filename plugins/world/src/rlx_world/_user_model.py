"""The task of a user's own model."""

import os
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import mujoco

import rlx
from rlx_world._clip_starts import ClipStarts
from rlx_world._models import load_spec
from rlx_world._simulator import Simulator
from rlx_world._streams import Streams
from rlx_world._task import Task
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
        return ClipStarts(self._clips, self.settings.demonstration_starts) if self._clips else None

    def place(self, simulator: Simulator, rows: rlx.Array, streams: Streams) -> None:
        if self.clip_starts:
            self.clip_starts.place(simulator, rows, streams)

    def build_spec(self, source: mujoco.MjSpec | None) -> mujoco.MjSpec:
        if source is None:
            file = Path(self.settings.model).expanduser() if self.settings.model else _menagerie_file(self.name)
            spec = load_spec(file)
            if _is_urdf(file):
                # MuJoCo would merge away the links on fixed joints, which is what feet and tools usually are.
                if b"fusestatic" not in file.read_bytes().replace(b"\0", b""):
                    spec.compiler.fusestatic = False
                if not spec.actuators:
                    _add_motors(spec)
        else:
            spec = source.copy()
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


def _is_urdf(file: os.PathLike[str]) -> bool:
    with open(file, "rb") as stream:
        try:
            return next(ElementTree.iterparse(stream, ["start"]))[1].tag == "robot"
        except ElementTree.ParseError:  # MuJoCo's parser is the more lenient.
            return Path(file).suffix.lower() == ".urdf"


def _add_motors(spec: mujoco.MjSpec) -> None:
    """URDF has no actuators, so each joint gets a motor as strong as its effort limit."""
    for joint in spec.joints:
        if joint.type in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE):
            spec.add_actuator(
                name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=joint.actfrcrange
            )
