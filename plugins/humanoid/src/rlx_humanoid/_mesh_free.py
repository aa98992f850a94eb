"""A G1 of spheres and capsules, built from the table of its links."""

from typing import NamedTuple

import mujoco
import numpy as np

from rlx_humanoid import _robot, _skeleton

_Point = tuple[float, float, float]
_SHELL = (0.82, 0.84, 0.87, 1.0)
_DARK = (0.17, 0.18, 0.21, 1.0)


class _Shape(NamedTuple):
    """A capsule between two points, or a sphere about one, in metres in the frame of a link."""

    link: str
    radius: float
    start: _Point
    end: _Point | None = None
    colour: tuple[float, ...] = _SHELL
    collides: bool = True


_SHAPES = (
    _Shape("pelvis", 0.068, (0, 0, -0.075), colour=_DARK),
    _Shape("left_hip_roll_link", 0.052, (0.015, 0, 0), (0.022, 0, -0.075), _DARK),
    _Shape("left_hip_yaw_link", 0.05, (-0.005, 0, -0.02), (-0.062, 0, -0.16)),
    _Shape("left_knee_link", 0.038, (0.008, 0, -0.01), (0.005, 0, -0.255)),
    _Shape("left_ankle_roll_link", 0.014, (-0.048, 0.016, -0.021), (0.12, 0.022, -0.021), _DARK),
    _Shape("left_ankle_roll_link", 0.014, (-0.048, -0.016, -0.021), (0.12, -0.022, -0.021), _DARK),
    _Shape("left_ankle_roll_link", 0.022, (-0.02, 0, -0.004), (0.07, 0, -0.012), _DARK, collides=False),
    _Shape("torso_link", 0.082, (0.005, 0, 0.09), (0.005, 0, 0.22)),
    _Shape("torso_link", 0.062, (0.008, 0, 0.41), colour=_DARK),
    _Shape("torso_link", 0.035, (0, 0, -0.04), (0, 0, 0.36), _DARK, collides=False),
    _Shape("torso_link", 0.045, (0.003, -0.125, 0.245), (0.003, 0.125, 0.245), collides=False),
    _Shape("left_shoulder_yaw_link", 0.032, (0, 0, 0.07), (0.005, 0, -0.07)),
    _Shape("left_elbow_link", 0.03, (0, 0, -0.008), (0.14, 0, -0.01)),
    _Shape("left_wrist_pitch_link", 0.022, (0, 0, 0), (0.046, 0, 0), _DARK, collides=False),
    _Shape("left_wrist_yaw_link", 0.028, (0.02, 0, 0), (0.125, -0.008, 0), _DARK),
)

# Links whose shapes overlap across a cluster of joints, where the real parts nest in each other.
_NESTED = (
    ("pelvis", "left_hip_roll_link"),
    ("pelvis", "torso_link"),
    ("left_hip_roll_link", "left_knee_link"),
    ("left_knee_link", "left_ankle_roll_link"),
    ("left_elbow_link", "left_wrist_yaw_link"),
)


def mesh_free_spec() -> mujoco.MjSpec:
    """The robot alone, with no drives and no floor."""
    spec = mujoco.MjSpec()
    spec.modelname = "g1"
    spec.compiler.degree = False
    for part in _skeleton.links():
        _add_link(spec, part)
    spec.body("pelvis").pos = (0, 0, 0.8)
    spec.body("pelvis").add_freejoint(name="root")
    for name, link, axis, limits in zip(
        _robot.JOINT_NAMES, _robot.LINK_NAMES[1:], _robot.JOINT_AXES, _robot.JOINT_RANGES, strict=True
    ):
        joint = spec.body(link).add_joint(name=name, axis=axis, range=limits)
        # MuJoCo's default stop is soft enough for a drive to push a light joint far through it.
        joint.solref_limit[0] = 0.01
        joint.solimp_limit[:2] = 0.95, 0.99
    for first, second in dict.fromkeys([*_NESTED, *((_right(a), _right(b)) for a, b in _NESTED)]):
        spec.add_exclude(bodyname1=first, bodyname2=second)
    return spec


def _right(name: str) -> str:
    return name.replace("left_", "right_")


def _add_link(spec: mujoco.MjSpec, link: _skeleton.Link) -> None:
    body = spec.body(link.parent).add_body(name=link.name, pos=link.position)
    mujoco.mju_mat2Quat(body.quat, link.rotation.ravel())
    body.explicitinertial = True
    body.mass, body.ipos, body.fullinertia = link.mass, link.centre_of_mass, link.inertia
    for shape in _SHAPES:
        if link.name in (shape.link, _right(shape.link)):
            flip = np.ones(3) if link.name == shape.link else _skeleton.MIRROR
            geom = body.add_geom(size=(shape.radius, 0, 0), rgba=shape.colour)
            geom.contype = geom.conaffinity = int(shape.collides)
            if shape.end is None:
                geom.pos = shape.start * flip
            else:
                geom.type = mujoco.mjtGeom.mjGEOM_CAPSULE
                geom.fromto = np.concatenate([shape.start * flip, shape.end * flip])
