"""How far a sequence of poses is from a reference. Both have shape (frames, coordinates)."""

import numpy as np
import ot
from scipy.spatial.distance import cdist

import rlx
from rlx_protocols import travel_tools


def emd(poses: rlx.Array, reference: rlx.Array) -> float:
    """The exact earth mover's distance between the two sets of poses, whatever their order in time."""
    cost = cdist(poses, reference)
    # The usual 100,000 pivots are too few for long clips.
    distance, log = ot.emd2([], [], cost, numItermax=max(100_000, 10 * cost.size), log=True)
    if log["warning"]:
        raise rlx.RunError(f"the transport solver did not converge: {log['warning']}")
    return float(distance)


def tracking_errors(poses: rlx.Array, reference: rlx.Array) -> dict[str, float]:
    """The published measures of one clip."""
    error = poses.astype(np.float64) - reference
    distances = np.linalg.norm(error, axis=1)

    def change(order: int) -> float:
        differences = np.linalg.norm(np.diff(error, order, axis=0), axis=1)
        return 1000 * float(differences.mean()) if len(differences) else 0.0

    return {
        "emd": travel_tools.clip_emd(emd, poses, reference),
        "distance": float(distances.mean()),
        "proximity": float(np.clip((4 - distances) / 2, 0, 1).mean()),
        "velocity_error": change(1),
        "acceleration_error": change(2),
    }
