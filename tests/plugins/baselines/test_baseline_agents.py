"""SAC and PPO as whole agents."""

from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium import spaces

import rlx
from rlx_baselines import PPO, SAC
from rlx_buffers import Episodes, Trajectories
from tests.core.helpers import results, saved_parts
from tests.thread_ranks import on_ranks

SMALL = {
    "sac": {"width": 8, "batch_size": 8, "warmup_steps": 16, "updates_per_step": 0.3, "return_steps": 2},
    "ppo": {"width": 8, "rollout_steps": 4, "epochs": 2, "batch_size": 8},
}


@pytest.fixture(autouse=True)
def _without_mlflow(monkeypatch):
    monkeypatch.setenv("RLX_DISABLE_PLUGINS", "mlflow")


class Counter(rlx.Env):
    """Sees 0, 1, 2 and then 3, and is paid 1, 2 and 3. The first environment terminates there; the others time out."""

    @classmethod
    def plan(cls, settings):
        groups = spaces.Dict({"count": spaces.Box(0, 3, (1,))})
        return rlx.EnvSpec(num_envs=settings.num_envs, observation_space=groups, action_space=spaces.Box(-1, 1, (1,)))

    def reset(self):
        self.count = np.zeros((self.spec.num_envs, 1), np.float32)
        return {"count": self.count}

    def step(self, action):
        reached = self.count + 1
        ended, is_first, self.count = reached[:, 0] == 3, np.arange(len(reached)) == 0, reached % 3
        return rlx.Step(
            obs={"count": self.count},
            next_obs={"count": reached},
            reward=reached[:, 0],
            terminated=ended & is_first,
            truncated=ended & ~is_first,
        )


def after_steps(agent_type, steps, context=None, num_envs=2, **settings):
    settings, context = agent_type.Settings(**settings), context or rlx.Context()
    env = Counter(Counter.Settings(num_envs=num_envs), context)
    ((key, storage),) = agent_type.plan(settings, env.spec).buffers.items()
    if agent_type is SAC:
        buffer = Trajectories(Trajectories.Settings(capacity=100), env, storage, context)
    else:
        buffer = Episodes(Episodes.Settings(), env, storage, context)
    agent = agent_type(settings, env.spec, context)
    explorer, obs = agent.explorer({key: buffer}), env.reset()
    for _ in range(steps):
        decision = explorer.act(obs)
        step = env.step(decision.action)
        buffer.add(obs, decision, step)
        obs = step.obs
    return agent, {key: buffer}


@pytest.mark.parametrize(
    ("return_steps", "expected"),
    [
        (1, {(0, 1, 1, 0.5), (1, 2, 2, 0.5), (2, 3, 3, 0.5), (2, 3, 3, 0)}),
        # The first row is the newest step, at which the data ends.
        (2, {(0, 1, 1, 0.5), (0, 2, 2, 0.25), (1, 3.5, 3, 0.25), (1, 3.5, 3, 0), (2, 3, 3, 0.5), (2, 3, 3, 0)}),
    ],
)
def test_sac_bootstraps_at_a_time_limit_and_not_at_a_termination(return_steps, expected):
    agent, buffers = after_steps(SAC, 4, discount=0.5, return_steps=return_steps, normalize_obs=False, width=8)
    batch = agent.draw(buffers["replay"])
    rows = torch.column_stack([batch.x, batch.reward, batch.next_x, batch.discount])
    assert set(map(tuple, rows.tolist())) == expected


def test_sac_updates_at_its_rate_after_the_warm_up():
    agent, buffers = after_steps(SAC, 0, warmup_steps=6, updates_per_step=0.75, width=8)
    assert [agent.updates_due(transitions, buffers) for transitions in range(2, 14, 2)] == [0, 0, 1, 2, 1, 2]


def test_ppo_learns_the_value_in_the_units_of_the_reward():
    settings = {"rollout_steps": 3, "discount": 0.5, "trace_decay": 1, "epochs": 150, "lr": 1e-2, "width": 8}
    agent, buffers = after_steps(PPO, 3, num_envs=1, **settings)
    agent.update(buffers)
    values = agent.value(agent.features(agent.flat({"count": np.arange(3.0)[:, None]})))
    assert values[:, 0].tolist() == pytest.approx([2.75, 3.5, 3], abs=0.03)


@pytest.mark.parametrize(("name", "agent_type"), [("sac", SAC), ("ppo", PPO)])
def test_ranks_with_different_data_keep_the_same_weights(name, agent_type):
    def train(group):
        context = rlx.Context(seed=group.rank, group=group)
        agent, buffers = after_steps(agent_type, 4, context, **SMALL[name])
        return agent.update(buffers), agent.state_dict()["weights"]

    (first_metrics, first), (second_metrics, second) = on_ranks(2, train)
    assert first_metrics != second_metrics
    np.testing.assert_equal(first, second)


def small_run(name, folder, *overrides):
    small = [f"agent.{key}={value}" for key, value in SMALL[name].items()]
    return rlx.run(name, [*small, "device=cpu", "env.num_envs=4", "env.episode_steps=7", *overrides], folder)


@pytest.mark.parametrize(("name", "repeat"), [("sac", 2), ("ppo", 1)])
def test_a_resume_is_exact(name, repeat, tmp_path):
    common = [f"train.action_repeat={repeat}", "train.log_every=24", "train.eval_every=72"]
    small_run(name, tmp_path / "whole", *common, "train.env_steps=144")
    small_run(name, tmp_path / "parts", *common, "train.env_steps=72")
    rlx.resume(tmp_path / "parts", ["train.env_steps=144"])
    assert saved_parts(tmp_path / "parts") == saved_parts(tmp_path / "whole")
    assert results(tmp_path / "parts") == results(tmp_path / "whole")


def push_east(model, state, action):
    return action[:, 0]


MAZE = ["env.type=maze", "env.waves=2", f"env.reward={__name__}:push_east"]


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("env", [["env.type=spread"], MAZE], ids=["team", "groups"])
def test_the_recipes_take_another_env(name, env, tmp_path):
    run = small_run(name, tmp_path / "run", *env, "train.env_steps=48")
    assert len(run.env_spec.groups) > 1 or len(run.env_spec.action_space.shape) > 1
    with closing(run.make_env(0, num_envs=3)) as built:
        action = run.agent.actor(3).act(built.reset()).action
    assert action.shape == (3, *run.env_spec.action_space.shape)
    assert not np.array_equal(action[0], action[1])


def test_an_unknown_group_is_refused():
    with pytest.raises(rlx.InputError, match=r"agent\.inputs: the env has no group 'pose'; it has state"):
        rlx.check("sac", ["agent.inputs=[pose]"])


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("sac", ["agent.width=32", "agent.batch_size=64", "agent.lr=1e-2", "agent.warmup_steps=400"]),
        ("ppo", ["agent.width=32", "agent.rollout_steps=32", "agent.epochs=5", "agent.lr=5e-3"]),
    ],
)
def test_it_learns_to_balance_a_pole(name, overrides, tmp_path):
    budget = {"sac": ["agent.updates_per_step=0.125", "train.env_steps=6400"], "ppo": ["train.env_steps=10240"]}[name]
    env = ["env.type=cartpole", "env.num_envs=16", "env.frame_skip=20", "env.threads=1", "device=cpu"]
    summary = rlx.run(name, [*env, "agent.discount=0.95", *overrides, *budget], tmp_path / "run").summary
    first, last = (summary[when]["eval/returns/length"] for when in ("first", "last"))
    print(f"{name}: from {first} steps to {last}")
    assert first < 30
    assert last > 80
