"""Measures how well one reading of a file agrees with its stored bodies, and with physics."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._formats.recording import Bodies
from ._types import Floats, Skeleton

_SAMPLES = 64
_CLEARANCE = 0.005
# A quarter turn about x, which takes y to z, as it acts on rows of a position and a wxyz quaternion.
_TURN_POSITION = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
_TURN_QUATERNION = np.sqrt(0.5) * np.array([[1, 1, 0, 0], [-1, 1, 0, 0], [0, 0, 1, 1], [0, 0, -1, 1]])


def sample_frames(frames: int) -> NDArray[np.int_]:
    """Pairs of neighbouring frames from all over a clip: the first of each pair, then the second of each."""
    first = np.unique(np.linspace(0, frames - 2, _SAMPLES).astype(int))
    return np.concatenate([first, first + 1])


def with_y_up(qpos: Floats) -> Floats:
    """The qpos of a motion that was recorded with y up."""
    return np.c_[qpos[:, :3] @ _TURN_POSITION, qpos[:, 3:7] @ _TURN_QUATERNION, qpos[:, 7:]]


def is_upright(qpos: Floats) -> bool:
    """Whether the base is within 45 degrees of upright in a quarter of the frames or more."""
    return bool(np.quantile(1 - 2 * np.square(qpos[:, 4:6]).sum(axis=1), 0.75) > np.sqrt(0.5))


def beyond_range(angles: Floats, robot: Skeleton) -> Floats:
    low, high = robot.joint_ranges.T
    return np.maximum(np.maximum(angles - high, low - angles), 0)


def body_error(qpos: Floats, bodies: Bodies, stored: Floats, robot: Skeleton) -> float:
    """Mean metres between `stored`, which is `bodies` in the frames of `qpos`, and forward kinematics."""
    if bodies.in_base_frame:
        qpos = qpos.copy()
        qpos[:, :7] = (0, 0, 0, 1, 0, 0, 0)
    posed, _ = robot.body_poses(qpos)
    if bodies.links is not None:
        return float(np.linalg.norm(posed[:, list(bodies.links)] - stored, axis=2).mean())
    # Without names, each body is the link that stays nearest to it. The worst quarter may be hands and markers.
    nearest = [np.linalg.norm(posed - body[:, None], axis=2).mean(axis=0).min() for body in stored.swapaxes(0, 1)]
    return float(np.sort(nearest)[: max(2, 3 * len(nearest) // 4 + 1)].mean())


@dataclass(frozen=True)
class Implausibility:
    """Four things that are small in a real motion and large in a misread one."""

    ground_gap: float
    """Metres between the lowest link and where it would rest."""
    foot_tilt: float
    """Radians, of the flatter foot."""
    foot_slip: float
    """Metres per second, of the slower foot."""
    out_of_range: float
    """Radians, summed over all joints but the worst: real retargeting leaves single joints far out."""

    @classmethod
    def of(cls, qpos: Floats, fps: float, robot: Skeleton) -> "Implausibility":
        """`qpos` holds the frames of `sample_frames`."""
        positions, rotations = robot.body_poses(qpos)
        heights, flattest = positions[:, :, 2] - robot.sole_depth, rotations[:, robot.feet, 2, 2].max(axis=1)
        before, after = np.split(positions[:, robot.feet, :2], 2)
        return cls(
            ground_gap=float(np.minimum(np.abs(heights.min(axis=1) - _CLEARANCE), 0.5).mean()),
            foot_tilt=float(np.median(np.arccos(flattest.clip(-1, 1)))) * robot.has_flat_feet,
            foot_slip=float(np.median(np.linalg.norm(after - before, axis=2).min(axis=1)) * fps),
            out_of_range=float(np.sort(beyond_range(qpos[:, 7:], robot).mean(axis=0))[:-1].sum()),
        )

    @property
    def score(self) -> float:
        """Logarithms make a difference of scores a product of ratios. The constants are what real motions show."""
        terms = (self.ground_gap + 0.04, self.foot_tilt + 0.15, self.foot_slip + 0.1, self.out_of_range + 0.1)
        return float(np.log(terms).sum())

    @property
    def is_grounded(self) -> bool:
        return self.ground_gap < 0.15
