import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import rlx
from rlx_particles import parallel_env
from rlx_particles.plugin import rlx_envs
from tests.plugins.particles.helpers import make


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", [offer.name for offer in rlx_envs()])
def test_pettingzoo_accepts_it(task):
    parallel_api_test(parallel_env(task, episode_steps=10), num_cycles=25)
    parallel_seed_test(lambda: parallel_env(task, episode_steps=10), num_cycles=5)


def test_agents_see_only_what_the_graph_shows_them():
    face, batched = parallel_env("target", render_mode="rgb_array"), make(seed=4)
    face.reset(seed=4)
    batched.reset()
    action = np.array([[1, 0], [0, 1], [-1, -1]], np.float32)
    views, rewards, _, _, infos = face.step(dict(zip(face.agents, action, strict=True)))
    step = batched.step(action[None])
    nodes = step.obs["nodes"][0]
    assert face.observation_space("agent_1").contains(views["agent_1"])
    assert views["agent_1"][1].tolist() == nodes[1].tolist()
    assert views["agent_1"][4, :4].tolist() == (nodes[4, :4] - nodes[1, :4]).tolist()
    assert not views["agent_1"][[3, 5]].any()
    assert set(rewards.values()) == {float(step.reward[0])}
    assert infos["agent_2"]["constraints"].tolist() == step.info["constraints"][0, 2].tolist()
    assert np.array_equal(face.render(), batched.picture())


def test_an_unknown_task_is_refused():
    with pytest.raises(rlx.InputError, match="choose from target"):
        parallel_env("tag")
