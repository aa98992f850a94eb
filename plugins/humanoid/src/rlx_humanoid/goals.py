"""The goal poses of BFM-Zero (arXiv 2511.04131): frames of LAFAN1 motions, counted at 50 Hz."""

from collections.abc import Mapping

import rlx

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


def published_frames(motions: Mapping[str, rlx.Array]) -> dict[str, rlx.Array]:
    """Those that the motions hold, named MOTION_FRAME."""
    return {
        f"{name}_{frame}": motions[name][frame]
        for name, frames in FRAMES.items()
        for frame in frames
        if frame < len(motions.get(name, ()))
    }
