"""A task that has clips. Nothing else in this package reads motion files."""

from functools import cached_property
from typing import Any

import numpy as np

import rlx_motions
from rlx_world._task import Task


class DemonstratedTask(Task):
    @cached_property
    def clips(self) -> rlx_motions.Clips:
        """The task's own."""
        raise NotImplementedError

    def read_clips(self, source: str, *reading: Any) -> rlx_motions.Clips:
        """Those in the files at `source`. `reading` is passed on to `read_motions`."""
        robot, states = rlx_motions.qpos_skeleton(self.model), {}
        for motion in rlx_motions.read_motions(source, robot, *reading):
            self.notices += motion.notices
            # Files hold no activations.
            physics = rlx_motions.resample(motion, robot, self.control_period)
            states[motion.name] = np.pad(physics, ((0, 0), (0, self.model.na)))
        return rlx_motions.Clips.join(states)
