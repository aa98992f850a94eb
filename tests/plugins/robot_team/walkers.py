"""The one small run that drives the robots in all tests: an untrained FB agent on a made-up quadruped."""

from functools import cache

import rlx
from tests.plugins.legged import dog

_NETWORK = {"width": 16, "inputs": ["state"]}


@cache
def _train(folder):
    folder.mkdir()
    model, motions = dog.write(folder)
    recipe = {
        "device": "cpu",
        "env": {"type": "legged", "model": str(model), "motions": str(motions), "clip_seconds": 1, "num_envs": 4},
        "agent": {"type": "fb", "z_dim": 4, "state_sample": 64}
        | dict.fromkeys(["forward", "backward", "actor"], _NETWORK),
        "buffers": {"replay": {"type": "trajectories", "capacity": 200}},
        "train": {"env_steps": 64, "action_repeat": 2},
    }
    recipe["env"] |= {"threads": 1, "pushes": {"interval": [0.04, 0.1]}}
    return rlx.run(recipe, out=folder / "walker").folder


def shared_run(tmp_path_factory):
    return _train(tmp_path_factory.getbasetemp() / "robot_team")


def small_team(run):
    """Settings of the env with which an episode takes 16 steps of the physics."""
    return {"run": str(run), "num_envs": 2, "episode_steps": 4, "step_seconds": 0.08, "measured_robots": 4}
