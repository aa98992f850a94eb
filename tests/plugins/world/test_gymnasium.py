import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from numpy.testing import assert_allclose, assert_array_equal

import rlx

CARTPOLE = "rlx_world:rlx/CartPole-v0"


@pytest.mark.filterwarnings("ignore:.*infinity", "error")
@pytest.mark.parametrize("name", ["CartPole", "Pendulum", "DoublePendulum", "Mujoco"])
def test_gymnasiums_checker_passes(name, walker_file):
    settings = {"model": walker_file} if name == "Mujoco" else {}
    env = gymnasium.make(f"rlx_world:rlx/{name}-v0", initial_noise=0.1, disable_env_checker=True, **settings).unwrapped
    with pytest.warns(UserWarning, match="infinity"):
        check_env(env, skip_render_check=True)


def test_both_faces_render(opengl):
    env = gymnasium.make(CARTPOLE, render_mode="rgb_array")
    envs = gymnasium.make_vec(CARTPOLE, 2, render_mode="rgb_array")
    env.reset(seed=4)
    envs.reset(seed=3)
    assert env.render().any()
    assert_array_equal(env.render(), envs.render()[1])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_env_is_interchangeable_with_gymnasiums_own(mode):
    ours = gymnasium.make_vec(CARTPOLE, 3, autoreset_mode=mode, max_episode_steps=14, frame_skip=15)
    theirs = gymnasium.make_vec(CARTPOLE, 3, "sync", {"autoreset_mode": mode}, episode_steps=14, frame_skip=15)
    assert type(ours).__name__ == "GymnasiumVectorEnv"
    assert ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    pairs = [(ours.reset(seed=5), theirs.reset(seed=5))]
    for action in np.random.default_rng(0).uniform(-1, 1, (80, 3, 1)).astype(np.float32):
        pairs.append((ours.step(action), theirs.step(action)))
        ended = pairs[-1][0][2] | pairs[-1][0][3]
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(rlx.InputError, match="have ended"):
                ours.step(action)
            pairs.append(tuple(envs.reset(options={"reset_mask": ended}) for envs in (ours, theirs)))
    pairs.append(tuple(envs.reset(seed=[None, 8, None]) for envs in (ours, theirs)))
    # Compared only now, so that an array which was overwritten later would show.
    assert all(data_equivalence(first, second, exact=True) for first, second in pairs)
    assert np.any([first[2:4] for first, _ in pairs if len(first) == 5], axis=(0, 2)).all()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_episode_statistics_are_recorded(mode):
    envs = gymnasium.make_vec("rlx_world:rlx/Pendulum-v0", 2, autoreset_mode=mode, episode_steps=5)
    envs = wrappers.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    for _ in range(17):
        envs.step(np.zeros((2, 1)))
    assert list(envs.length_queue) == [5] * 6
    assert_allclose(envs.return_queue, -5)


def test_observations_and_rewards_can_be_normalised():
    envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(gymnasium.make_vec(CARTPOLE, 64, frame_skip=15)))
    envs.reset(seed=0)
    steps = [envs.step(action) for action in np.random.default_rng(0).uniform(-1, 1, (200, 64, 1))]
    obs = np.concatenate([step[0] for step in steps[100:]])
    assert_allclose([obs.mean(axis=0), obs.std(axis=0)], [[0] * 4, [1] * 4], atol=0.15)
    assert 0 < steps[-1][1].max() < 1


def test_unseeded_envs_differ():
    assert not np.array_equal(gymnasium.make(CARTPOLE).reset()[0], gymnasium.make(CARTPOLE).reset()[0])


def test_ids_are_found_after_the_plugin_was_listed_and_without_torch():
    first = "import rlx_world_plugin; assert 'gymnasium' not in sys.modules; import rlx_world"
    script = (
        f"import sys; sys.modules['torch'] = None; {first}; import gymnasium; "
        f"print(gymnasium.make_vec('{CARTPOLE}', 3).reset()[0].shape)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "(3, 4)\n"
