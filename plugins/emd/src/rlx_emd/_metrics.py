"""How far a sequence of poses is from a reference. Both have shape (frames, coordinates)."""

import numpy as np

import rlx
from rlx_prompts import clip_emd
from rlx_prompts import emd as emd


def tracking_errors(poses: rlx.Array, reference: rlx.Array) -> dict[str, float]:
    """The published measures of one clip."""
    error = poses.astype(np.float64) - reference
    distances = np.linalg.norm(error, axis=1)

    def change(order: int) -> float:
        differences = np.linalg.norm(np.diff(error, order, axis=0), axis=1)
        return 1000 * float(differences.mean()) if len(differences) else 0.0

    return {
        "emd": clip_emd(poses, reference),
        "distance": float(distances.mean()),
        "proximity": float(np.clip((4 - distances) / 2, 0, 1).mean()),
        "velocity_error": change(1),
        "acceleration_error": change(2),
    }
