"""The built-in motions, by the name of their library."""

from dataclasses import replace

from rlx_humanoid.settings import STARTER_GAITS
from rlx_motions import Motion

_SYNTHETIC = (
    "The motions are the built-in starter library: synthetic clips made in code, not recordings. "
    "For real ones run `rlx motions fetch lafan1` and set env.motions to its folder."
)


def library_motions(name: str) -> list[Motion]:
    from rlx_humanoid.gaits import gait_motions
    from rlx_humanoid.starter import starter_motions

    first, *others = starter_motions() + (gait_motions() if name == STARTER_GAITS else [])
    return [replace(first, notices=(_SYNTHETIC,)), *others]
