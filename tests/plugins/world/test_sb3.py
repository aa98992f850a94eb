import numpy as np
import pytest

from rlx_world import World

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402
from stable_baselines3.common.vec_env import VecNormalize  # noqa: E402

from rlx_world import WorldVecEnv  # noqa: E402


def test_ppo_learns_to_balance_the_pole():
    def mean_length():
        envs = WorldVecEnv(World("cartpole", num_envs=20, seed=1, threads=1))
        return np.mean(evaluate_policy(agent, envs, 20, return_episode_rewards=True)[1])

    envs = VecNormalize(WorldVecEnv(World("cartpole", num_envs=64, threads=1)), norm_obs=False)
    agent = sb3.PPO("MlpPolicy", envs, n_steps=64, batch_size=512, n_epochs=6, learning_rate=3e-3, seed=0, device="cpu")
    assert mean_length() < 200
    agent.learn(40_000)
    assert mean_length() > 500


def test_endings_are_reported_as_stable_baselines_expects():
    settings = {"num_envs": 3, "episode_steps": 2}
    envs, world = WorldVecEnv(World("cartpole", **settings)), World("cartpole", **settings)
    envs.seed(7)
    np.testing.assert_array_equal(envs.reset(), world.reset(seed=[7, 8, 9]))
    steps, outcomes = [], []
    for _ in range(2):
        envs.world.simulator.qpos[0, 0] = world.simulator.qpos[0, 0] = 3
        steps.append(envs.step(np.ones((3, 1))))
        outcomes.append(world.step(np.ones((3, 1))))
    assert [step[2].tolist() for step in steps] == [[True, False, False], [True, True, True]]
    infos = steps[1][3]
    assert [info["TimeLimit.truncated"] for info in infos] == [False, True, True]
    assert infos[1]["episode"] == {"r": outcomes[0].reward[1] + outcomes[1].reward[1], "l": 2}
    np.testing.assert_array_equal([info["terminal_observation"] for info in infos], outcomes[1].next_obs)
    np.testing.assert_array_equal([step[0] for step in steps], [outcome.obs for outcome in outcomes])
