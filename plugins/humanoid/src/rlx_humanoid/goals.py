"""The goal poses of BFM-Zero (arXiv 2511.04131): frames of LAFAN1 motions, counted at 50 Hz."""

import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.clips import Clips

FRAMES = {
    "fallAndGetUp1_subject4": (2193, 2230, 3350, 5015),
    "dance1_subject2": (1150, 2877),
    "dance1_subject3": (505, 4024, 4700),
    "dance2_subject4": (670, 700),
    "fight1_subject3": (5559, 10229, 11981),
    "fightAndSports1_subject1": (252, 745, 1009),
    "walk2_subject1": (2588, 11375, 11384),
    "walk3_subject3": (9044,),
}


def published_goals(clips: Clips) -> dict[str, rlx.Array]:
    """Those that the clips hold, named MOTION_FRAME."""
    goals: dict[str, rlx.Array] = {}
    for motion, frames in FRAMES.items():
        if parts := [rows for name, rows in clips.rows.items() if motion in (name, name.rpartition("@")[0])]:
            states = clips.physics[parts[0].start : parts[-1].stop]
            goals |= {f"{motion}_{frame}": at_rest(states[frame]) for frame in frames if frame < len(states)}
    return goals


def at_rest(physics: rlx.Array) -> rlx.Array:
    resting = np.array(physics)
    resting[..., robot.QPOS_SIZE :] = 0
    return resting
