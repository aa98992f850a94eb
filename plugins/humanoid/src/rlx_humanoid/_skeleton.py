"""The links of the built-in G1 and its forward kinematics, in NumPy alone."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rlx_humanoid import _robot
from rlx_legged import from_quaternions

Floats: TypeAlias = NDArray[np.float64]

SOLE_DEPTH = 0.035
"""Metres from a foot's origin down to its sole."""
MIRROR = np.array([1.0, -1.0, 1.0])


@dataclass(frozen=True)
class Link:
    """A rigid part, in SI units. `position` and `rotation` place its frame in its parent's."""

    name: str
    parent: str
    position: Floats
    rotation: Floats
    mass: float
    centre_of_mass: Floats
    inertia: Floats
    """xx, yy, zz, xy, xz, yz, about the centre of mass."""


def turn(axis: int, angle: Any) -> Floats:
    """Rotation matrices (..., 3, 3) about the x, y or z axis, for `axis` 0, 1 or 2."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.zeros((*np.shape(angle), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., first, first] = matrix[..., second, second] = np.cos(angle)
    matrix[..., second, first] = np.sin(angle)
    matrix[..., first, second] = -matrix[..., second, first]
    return matrix


def from_euler(roll: Any, pitch: Any, yaw: Any) -> Floats:
    """Rotation matrices from turns about the fixed x, y and z axes, in that order."""
    return turn(2, yaw) @ turn(1, pitch) @ turn(0, roll)


@cache
def links() -> tuple[Link, ...]:
    """The links in the order of `LINK_NAMES`."""
    table = resources.files("rlx_humanoid").joinpath("links.csv").read_text(encoding="utf-8")
    rows = {row["link"]: row for row in csv.DictReader(line for line in table.splitlines() if line[0] != "#")}
    return tuple(_link(name, rows[name.replace("right_", "left_")]) for name in _robot.LINK_NAMES)


def _link(name: str, row: dict[str, str]) -> Link:
    def read(*columns: str) -> Floats:
        return np.array([float(row[column]) for column in columns])

    mirrored = name != row["link"]
    # A reflection keeps turns about its own normal and reverses the others.
    flip, turn_flip = (MIRROR, -MIRROR) if mirrored else (1.0, 1.0)
    return Link(
        name=name,
        parent=row["parent"].replace("left_", "right_") if mirrored else row["parent"],
        position=read("x", "y", "z") * flip / 1e3,
        rotation=from_euler(*np.radians(read("roll", "pitch", "yaw")) * turn_flip),
        mass=float(row["mass"]) / 1e3,
        centre_of_mass=read("com_x", "com_y", "com_z") * flip / 1e3,
        inertia=np.concatenate([read("ixx", "iyy", "izz"), read("ixy", "ixz", "iyz") * turn_flip]) / 1e4,
    )


def body_poses(qpos: NDArray[Any]) -> tuple[Floats, Floats]:
    """World positions (T, 31, 3) and rotation matrices (T, 31, 3, 3) of `BODY_NAMES`, for `qpos` of shape (T, 36)."""
    qpos = np.asarray(qpos, dtype=np.float64)
    positions, rotations = [qpos[:, :3]], [from_quaternions(qpos[:, 3:7])]
    for link, axis, angle in zip(links()[1:], _robot.JOINT_AXES.argmax(axis=1), qpos[:, 7:].T, strict=True):
        parent = _robot.LINK_NAMES.index(link.parent)
        positions.append(positions[parent] + rotations[parent] @ link.position)
        rotations.append(rotations[parent] @ link.rotation @ turn(axis, angle))
    positions.append(positions[_robot.TORSO] + rotations[_robot.TORSO][..., 2] * _robot.HEAD_HEIGHT)
    rotations.append(rotations[_robot.TORSO])
    return np.stack(positions, axis=1), np.stack(rotations, axis=1)


def centre_of_mass(positions: Floats, rotations: Floats) -> Floats:
    """The robot's centre of mass (T, 3), from the result of `body_poses`."""
    masses = np.array([link.mass for link in links()])
    moments = masses[:, None] * np.array([link.centre_of_mass for link in links()])
    return (masses @ positions[:, :-1] + np.einsum("tbij,bj->ti", rotations[:, :-1], moments)) / masses.sum()
