"""Trains the shipped recipes `sac` and `ppo`, and Stable-Baselines3's agents, for the same steps of one task.

    python -m tests.benchmarks.baselines [sac | ppo] [--seeds N] [--env ID] [--sac-steps N] [--ppo-steps N]

Stable-Baselines3 has its default settings, and for PPO VecNormalize, which its zoo uses on MuJoCo tasks. The runs take
turns, on one thread. A time covers building and training; ours also has the run's folder, its checkpoints and MLflow.
Both are scored by one function, with deterministic actions, from the same starts.

The recipes have other settings than Stable-Baselines3, so a short measurement then times both at its settings.
"""

import argparse
import io
import tempfile
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from time import perf_counter, process_time

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import rlx

EPISODES = 50
SB3_SETTINGS = {
    "sac": {
        "width": 256,
        "layer_norm": False,
        "normalize_obs": False,
        "lr": 3e-4,
        "tau": 0.005,
        "batch_size": 256,
        "return_steps": 1,
        "warmup_steps": 100,
        "updates_per_step": 1,
        "actor_every": 1,
    },
    "ppo": {"width": 64, "lr": 3e-4, "rollout_steps": 2048, "batch_size": 64, "epochs": 10},
}
SHORT_STEPS = {"sac": 1100, "ppo": 8192}


@contextmanager
def timed():
    """Gives an array that ends up holding the seconds by the clock and of CPU time."""
    seconds = -np.array([perf_counter(), process_time()])
    yield seconds
    seconds += [perf_counter(), process_time()]


def train_ours(method, env_id, steps, seed, changes=None):
    """The policy, from an observation to an action within the env's bounds, and the times."""
    overrides = {"env.id": env_id, "seed": seed, "device": "cpu", "evaluators.returns": None}
    overrides |= {"train.env_steps": steps, **(changes or {})}
    with tempfile.TemporaryDirectory() as folder:
        with timed() as seconds, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            run = rlx.run(method, overrides, Path(folder) / "run")
        assert run.summary["env_steps"] == steps, "choose steps that are a multiple of the recipe's environments"
        actor = run.agent.actor(1)
    with closing(gymnasium.make(env_id)) as env:
        low, high = env.action_space.low, env.action_space.high
    return lambda obs: low + (high - low) * (actor.act({"state": obs[None]}).action[0] + 1) / 2, seconds


def train_theirs(method, env_id, steps, seed):
    with timed() as seconds:
        env = make_vec_env(env_id, seed=seed)
        env = VecNormalize(env) if method == "ppo" else env
        model = getattr(sb3, method.upper())("MlpPolicy", env, seed=seed, device="cpu").learn(steps)
    assert model.num_timesteps == steps, "choose steps that are a multiple of PPO's rollout of 2,048"
    read = env.normalize_obs if method == "ppo" else np.asarray
    return lambda obs: model.predict(read(obs), deterministic=True)[0], seconds


def score(policy, env_id):
    total = 0.0
    with closing(gymnasium.make(env_id)) as env:
        for episode in range(EPISODES):
            (obs, _), has_ended = env.reset(seed=10_000 + episode), False
            while not has_ended:
                obs, reward, terminated, truncated, _ = env.step(policy(obs))
                total, has_ended = total + reward, terminated or truncated
    return total / EPISODES


def speed_ratio(ours, theirs):
    clock, cpu = theirs / ours
    return f"rlx is {clock:.2f} times as fast by the clock, and {cpu:.2f} times by CPU time"


def compare(method, env_id, steps, seeds):
    contenders = {"rlx": train_ours, "SB3": train_theirs}
    returns, spent = {name: [] for name in contenders}, {name: np.zeros(2) for name in contenders}
    for seed in range(seeds):
        for name, train in contenders.items():
            policy, seconds = train(method, env_id, steps, seed)
            returns[name].append(score(policy, env_id))
            spent[name] += seconds
            times = f"{seconds[0]:.0f} s by the clock, {seconds[1]:.0f} s of CPU"
            print(
                f"{method}, {steps:,} steps, seed {seed}, {name}: return {returns[name][-1]:.2f}; {times}", flush=True
            )
    means = ", ".join(f"{name} {np.mean(each):.2f}" for name, each in returns.items())
    print(f"{method}: mean return {means}; {speed_ratio(spent['rlx'], spent['SB3'])}", flush=True)


def compare_at_equal_settings(method, env_id):
    changes = {"env.num_envs": 1} | {f"agent.{key}": value for key, value in SB3_SETTINGS[method].items()}
    _, ours = train_ours(method, env_id, SHORT_STEPS[method], 0, changes)
    _, theirs = train_theirs(method, env_id, SHORT_STEPS[method], 0)
    print(f"{method} at SB3's settings, {SHORT_STEPS[method]:,} steps: {speed_ratio(ours, theirs)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", nargs="?", choices=list(SB3_SETTINGS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--env", default="Reacher-v5")
    parser.add_argument("--sac-steps", type=int, default=12_000)
    parser.add_argument("--ppo-steps", type=int, default=81_920)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with closing(gymnasium.make(options.env)) as env:
        actions = env.action_space
    actions.seed(0)
    random, still = score(lambda _: actions.sample(), options.env), score(lambda _: 0 * actions.high, options.env)
    print(f"{options.env}, {EPISODES} episodes: random actions {random:.2f}, zero actions {still:.2f}", flush=True)
    # Both libraries import much on first use, which is no part of training.
    train_ours("sac", options.env, 16, 0)
    train_theirs("sac", options.env, 16, 0)
    for method in [options.method] if options.method else SB3_SETTINGS:
        compare(method, options.env, getattr(options, f"{method}_steps"), options.seeds)
        compare_at_equal_settings(method, options.env)


if __name__ == "__main__":
    main()
