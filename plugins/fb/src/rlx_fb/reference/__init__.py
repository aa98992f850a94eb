"""Reference poses for a legged robot: a prompt carries one, and the policy learns a correction to it.

The FB agents use these parts with `agent.practice`, and `bfm_lite` always does.
"""

from rlx_fb.reference.clips import Clips
from rlx_fb.reference.inference import steady_reference
from rlx_fb.reference.layout import Layout
from rlx_fb.reference.mirroring import Reflection
from rlx_fb.reference.practice import TaskSampler
from rlx_fb.reference.stride import MeanStride
from rlx_fb.reference.visited import StrideMeans, half_mirrored

__all__ = [
    "Clips",
    "Layout",
    "MeanStride",
    "Reflection",
    "StrideMeans",
    "TaskSampler",
    "half_mirrored",
    "steady_reference",
]
