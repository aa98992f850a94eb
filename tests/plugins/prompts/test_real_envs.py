"""Every kind of prompt, with FB's untrained networks, on the envs that the project ships."""

from pathlib import Path

import numpy as np
import pytest

import rlx
from rlx_prompts import Prompter

ARM = Path(__file__).parents[3] / "examples/arm"


def first_joint(physics):
    return 1 / (1 + physics[:, 0] ** 2)


@pytest.mark.parametrize(
    ("env", "task"),
    [
        ({"type": "g1", "groups": ["state"]}, "move-ego-45-1.5 * raisearms-l-l + 0.5 * crouch-0.3"),
        ({"type": "maze"}, "east + clockwise"),
        ({"type": "mujoco", "model": str(ARM / "arm.xml"), "demonstrations": str(ARM / "clips")}, first_joint),
    ],
)
def test_a_chain(tmp_path, env, task):
    networks = {name: {"width": 8} for name in ("forward", "backward", "actor")}
    recipe = {
        "env": env | {"num_envs": 8, "threads": 1},
        "agent": {"type": "fb", "z_dim": 4, "batch_size": 32, "warmup_steps": 64, "burst_every": 64, **networks},
        "buffers": {"replay": {"type": "trajectories", "capacity": 200}},
        "train": {"env_steps": 128},
    }
    run = rlx.run(recipe, ["agent.burst_updates=1"], tmp_path / "run")
    with Prompter(run, episodes=2) as prompter:
        names = prompter.names()
        motion, goal = prompter.track(names["track"][0], 3), prompter.goal(names["goal"][0], 2)
        result = prompter.play(motion, goal, prompter.reward(task, 2))
        assert (prompter._sample.physics == run.agent.visited_states()).all()
    assert result.states.shape == (8, 2, run.env_spec.physics_size)
    assert (result.states[0] == motion.reference[0]).all()
    assert not goal.reference[0, -2:].any()
    assert [next(iter(scores)) for scores in result.scores] == ["distance", "distance", "return"]
    assert all(np.isfinite(list(scores.values())).all() for scores in result.scores)
