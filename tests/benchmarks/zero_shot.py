"""Scores one FB model, trained with no reward, against a SAC trained for each task alone, and prints Markdown tables.

python tests/benchmarks/zero_shot.py maze --out DIR

Runs and SAC's scores are kept in DIR, so a second call trains only what is missing.
"""

import argparse
import json
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import SAC

import rlx
from rlx_world import World, WorldVecEnv

EPISODES, EPISODE_SECONDS, EVALUATION_SEED = 64, 10, 1000
EVALUATION_STARTS = {"maze": {}, "pendulum": {"env.initial_noise": 0.1}}
SAC_ENVS, SAC_STAGES, SAC_UPDATES = 32, 4, 4000
SAC_SLOW_TASKS = {"spin-forward": 12_000, "spin-back": 12_000}
SAC_SETTINGS = {
    "learning_rate": 5e-3,
    "batch_size": 256,
    "gamma": 0.97,
    "tau": 0.05,
    "n_steps": 3,
    "ent_coef": "auto_0.05",
    "buffer_size": 400_000,
    "learning_starts": 6400,
    "policy_kwargs": {"net_arch": [64, 64], "optimizer_kwargs": {"fused": True}},
}


def trained(folder, recipe, overrides):
    """The run in `folder`, trained now unless it is there."""
    return rlx.resume(folder) if folder.exists() else rlx.run(recipe, overrides, folder)


class Task:
    """One reward in the env of a recipe. Every policy is scored from the same starting states."""

    def __init__(self, kind, env, name):
        self.kind, self.name, self.env = kind, name, env

    def reward(self, physics):
        return self.env.rewards([self.name], physics)[0]

    def training_world(self, seed):
        def reward(model, state, action):
            return self.reward(np.hstack([state.qpos, state.qvel]))

        changes = {"num_envs": SAC_ENVS, "time_limit": EPISODE_SECONDS, "reward": reward}
        return World(self.kind, seed=seed, **dict(self.env.world.settings) | changes)

    def score(self, policy):
        """The mean return of a function from observation groups to actions."""
        changes = {"seed": EVALUATION_SEED, "env.num_envs": EPISODES, "env.time_limit": EPISODE_SECONDS}
        with closing(rlx.make_env(f"{self.kind}_fb", changes | EVALUATION_STARTS[self.kind])) as env:
            obs, total = env.reset(), 0.0
            for _ in range(env.spec.episode_steps):
                step = env.step(policy(obs))
                obs, total = step.obs, total + float(self.reward(step.info["physics"]).mean())
        return total


def sac_curve(task, seed, out):
    """The score of SAC's mean action after each quarter of its training."""
    updates = SAC_SLOW_TASKS.get(task.name, SAC_UPDATES)
    record = out / f"sac_{task.kind}_{task.name}_{seed}_{updates}.json"
    if not record.exists():
        env = WorldVecEnv(task.training_world(seed))
        sac, curve = SAC("MlpPolicy", env, seed=seed, device="cpu", **SAC_SETTINGS), []
        sac.learn(SAC_SETTINGS["learning_starts"])
        for _ in range(SAC_STAGES):
            sac.learn(updates // SAC_STAGES * SAC_ENVS, reset_num_timesteps=False)
            curve.append(task.score(lambda obs: sac.predict(obs["state"], deterministic=True)[0]))
        record.write_text(json.dumps(curve))
    return json.loads(record.read_text())


def fb_scores(run, tasks, weighted):
    states = run.agent.visited_states()
    with closing(run.make_env(0, num_envs=1)) as env:
        obs = env.observe_physics(states)
    prompts = run.agent.reward_prompts(obs, np.stack([task.reward(states) for task in tasks]), weighted)
    actor, scores = run.agent.actor(EPISODES), []
    for task, prompt in zip(tasks, prompts, strict=True):
        actor.prompt = np.tile(prompt, (EPISODES, 1))
        scores.append(task.score(lambda obs: actor.act(obs).action))
    return scores


def drive(obs, goal=None, turn=None):
    """Heads for a goal once the block is out of the way, and goes round it until then."""
    position, velocity = obs[:, 0] + 1j * obs[:, 1], obs[:, 2] + 1j * obs[:, 3]
    angle = np.full(len(obs), turn) if goal is None else np.angle(goal / position)
    ahead = position / np.abs(position) * np.exp(1j * np.clip(angle, -0.7, 0.7))
    target = 0.75 * ahead if goal is None else np.where(np.abs(angle) < 0.9, goal, 0.7 * ahead)
    force = 12 * (target - position) - 1.5 * velocity
    force = np.column_stack([force.real, force.imag])
    return force / np.maximum(np.abs(force).max(axis=1, keepdims=True), 1)


def swing(obs, degrees=None, turn=None):
    """Pumps energy until the pendulum can pass the top, and then spins it or holds it."""
    angle, rate = np.arctan2(obs[:, 1], obs[:, 0]), obs[:, 2]
    surplus = rate**2 / 2 + 9.81 * (obs[:, 0] - 1)
    if turn:
        return np.where(surplus > -6, turn, np.sign(rate))[:, None]
    error = (np.radians(degrees) - angle + np.pi) % (2 * np.pi) - np.pi
    holding = (20 * error - 6 * rate - 9.81 * obs[:, 1]) / 4
    return np.where(np.abs(error) < 0.7, holding, np.sign(rate) * (0.5 - surplus))[:, None]


SCRIPTS = {
    "east": partial(drive, goal=0.7),
    "north": partial(drive, goal=0.7j),
    "south-east": partial(drive, goal=0.7 - 0.7j),
    "north-west": partial(drive, goal=-0.7 + 0.7j),
    "clockwise": partial(drive, turn=-1),
    "anticlockwise": partial(drive, turn=1),
    "swing-up": partial(swing, degrees=0),
    "spin-forward": partial(swing, turn=1),
    "spin-back": partial(swing, turn=-1),
    "hold": partial(swing, degrees=160),
}


def tasks_of(kind):
    env = rlx.make_env(f"{kind}_fb")
    return [Task(kind, env, name) for name in env.reward_tasks()]


def random_score(task):
    rng = np.random.default_rng(0)
    return task.score(lambda obs: rng.uniform(-1, 1, (EPISODES, *task.env.spec.action_space.shape)))


def script_score(task):
    return task.score(lambda obs: SCRIPTS[task.name](obs["state"]))


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def listed(values, digits=1):
    return ", ".join(f"{value:.{digits}f}" for value in values)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("env", choices=list(EVALUATION_STARTS))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="of FB")
    parser.add_argument("--sac-seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)

    tasks = tasks_of(args.env)
    curves = np.array([[sac_curve(task, seed, args.out) for seed in args.sac_seeds] for task in tasks])
    sac, random = curves.max(axis=2).mean(axis=1), np.array([random_score(task) for task in tasks])
    runs = [trained(args.out / f"{args.env}_fb_{seed}", f"{args.env}_fb", [f"seed={seed}"]) for seed in args.seeds]
    weighted, plain = (np.array([fb_scores(run, tasks, weigh) for run in runs]) for weigh in (True, False))
    ratios, plain_ratios = (weighted - random) / (sac - random), (plain - random) / (sac - random)
    rows = [
        [
            f"`{task.name}`",
            f"{random[index]:.1f}",
            f"{script_score(task):.1f}",
            listed(curves[index].mean(axis=0)),
            listed(weighted[:, index]),
            listed(plain[:, index]),
        ]
        for index, task in enumerate(tasks)
    ]
    print_table(["Task", "Random", "Script", "SAC after each quarter", "FB, weighted", "FB, plain"], rows)
    for name, values in (("weighted", ratios), ("plain", plain_ratios)):
        print(f"Mean ratio with {name} inference: {values.mean():.3f} (by seed: {listed(values.mean(axis=1), 3)})")
    print(f"Seconds to train FB: {listed([run.summary['seconds'] for run in runs], 0)}")


if __name__ == "__main__":
    main()
