import numpy as np

import rlx
import rlx_particles

TASKS = ["Target", "Spread", "Formation", "Line", "Corridor", "ConnectSpread"]


def make(task="Target", seed=0, **settings):
    task_type = getattr(rlx_particles, task)
    return task_type(task_type.Settings(**{"num_envs": 1, **settings}), rlx.Context(seed=seed))


def bodies(obs):
    """The positions of agents, markers and obstacles, each of shape (environments, count, 2)."""
    nodes = obs["nodes"]
    return [nodes[:, nodes[0, :, flag] == 1, :2] for flag in (6, 5, 4)]


def apart(first, second=None):
    """Pairwise distances. Within one set, a point is infinitely far from itself."""
    between = np.linalg.norm(first[:, :, None] - (first if second is None else second)[:, None], axis=3)
    return between + np.diag(np.full(first.shape[1], np.inf)) if second is None else between
