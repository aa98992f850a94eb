"""The demonstrations as codes."""

from functools import cached_property

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

import rlx
from rlx_bfm_lite.code import Code

_SAME_POSE = 0.5


class Demonstrations:
    """The frames of all clips, laid end to end on the CPU."""

    def __init__(self, source: rlx.ClipSource, code: Code) -> None:
        self._source = source
        clips = source.clips()
        self.codes = torch.cat([code({name: torch.tensor(x) for name, x in clip.items()}) for clip in clips])
        self._lengths = np.array([len(clip["pose"]) for clip in clips])
        self._starts = np.cumsum(self._lengths) - self._lengths
        self.clips = self.codes.split(self._lengths.tolist())
        self.last_frame = np.repeat(self._starts + self._lengths - 1, self._lengths)
        """For each frame, the last one of its clip."""
        self._sums = np.concatenate([np.zeros((1, code.size)), self.codes.numpy().cumsum(0, np.float64)])
        self._pose_size = code.height + 1

    def draw(self, count: int, rng: np.random.Generator) -> rlx.Array:
        """Frames, of clips that are drawn by their priorities."""
        clips = rng.choice(len(self._lengths), count, p=self._source.priorities())
        return self._starts[clips] + rng.integers(self._lengths[clips])

    def ahead(self, frames: rlx.Array, window: int | rlx.Array) -> Tensor:
        """The mean code of the frames that follow each, cut short at the end of its clip."""
        last = self.last_frame[frames]
        start, stop = np.minimum(frames + 1, last), np.minimum(frames + window, last) + 1
        return torch.from_numpy((self._sums[stop] - self._sums[start]) / (stop - start)[:, None]).float()

    def find(self, poses: rlx.Array) -> rlx.Array:
        """For each pose, a frame that has nearly the same, or -1."""
        distances, frames = self._tree.query(poses, eps=1, distance_upper_bound=_SAME_POSE)
        return np.where(np.isfinite(distances), frames, -1)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.codes[:, : self._pose_size].numpy())
