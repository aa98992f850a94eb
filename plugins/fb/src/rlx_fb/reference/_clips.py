"""The demonstrations as references."""

import copy

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

import rlx
from rlx_fb.reference._layout import Layout
from rlx_motions import SharesClips

_SAME_POSE = 0.5


class Clips:
    """The reference of each frame in the env's set of clips, on the CPU."""

    def __init__(self, source: SharesClips, layout: Layout) -> None:
        layout = self.layout = copy.deepcopy(layout).cpu()
        clips = source.shared_clips()
        self.draw, lengths = clips.draw, np.diff(clips.offsets)
        self.frames = layout({name: torch.tensor(clips.obs[name], dtype=torch.float32) for name in layout.groups})
        self.references = self.frames.split(lengths.tolist())
        """Those of each clip."""
        self.last_frame = np.repeat(clips.offsets[1:] - 1, lengths)
        """For each frame, the last one of its clip."""
        self._sums = np.concatenate([np.zeros((1, layout.size)), self.frames.numpy().cumsum(0, np.float64)])
        self._tree = KDTree(self.frames[:, layout.posture].numpy())

    def ahead(self, frames: rlx.Array, window: int | rlx.Array) -> Tensor:
        """The mean reference of the frames that follow each, cut short at the end of its clip."""
        last = self.last_frame[frames]
        start, stop = np.minimum(frames + 1, last), np.minimum(frames + window, last) + 1
        return torch.from_numpy((self._sums[stop] - self._sums[start]) / (stop - start)[:, None]).float()

    def windows(self, frames: rlx.Array, window: int) -> Tensor:
        """The references of the frames that follow each. The last one of a clip repeats."""
        rows = np.minimum(frames[:, None] + np.arange(1, window + 1), self.last_frame[frames, None])
        return torch.from_numpy(self.frames.numpy().take(rows, axis=0))

    def find(self, poses: rlx.Array) -> rlx.Array:
        """For each pose, a frame that has nearly the same, or -1."""
        distances, frames = self._tree.query(poses, eps=1, distance_upper_bound=_SAME_POSE)
        return np.where(np.isfinite(distances), frames, -1)
