"""The earth mover's distance between sequences of poses, of shape (frames, coordinates)."""

import numpy as np
import scipy

import rlx

_MOST_FRAMES = 2000


def emd(poses: rlx.Array, reference: rlx.Array) -> float:
    """The exact earth mover's distance between the two sets of poses, whatever their order in time."""
    import ot  # Importing POT takes over a second, and most commands never compute an EMD.

    cost = scipy.spatial.distance.cdist(poses, reference)
    # The usual 100,000 pivots are too few for long clips.
    distance, log = ot.emd2([], [], cost, numItermax=max(100_000, 10 * cost.size), log=True)
    if log["warning"]:
        raise rlx.RunError(f"the transport solver did not converge: {log['warning']}")
    return float(distance)


def clip_emd(poses: rlx.Array, reference: rlx.Array) -> float:
    """The mean `emd` over equal stretches of a long clip, since its memory grows as the length squared."""
    pieces = np.array_split(np.arange(len(poses)), -(-len(poses) // _MOST_FRAMES))
    return sum(len(rows) / len(poses) * emd(poses[rows], reference[rows]) for rows in pieces)
