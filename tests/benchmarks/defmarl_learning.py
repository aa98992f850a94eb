"""Trains team recipes with several seeds, and prints their safety and cost beside those of fixed controllers.

    python tests/benchmarks/defmarl_learning.py                      # Target: Def-MARL and both baselines, 3 seeds
    python tests/benchmarks/defmarl_learning.py --recipes others --seeds 0 --set train.env_steps=8192000
    python tests/benchmarks/defmarl_learning.py --recipes defmarl --seeds    # the fixed controllers alone

Runs are kept under --out, and one that is already there is resumed and shows no time.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import rlx
from rlx_defmarl import Safety

GROUPS = {
    "target": ["defmarl", "informarl", "mappo_lagrangian"],
    "others": [
        f"defmarl_{task}"
        for task in (
            "target",
            "spread",
            "formation",
            "line",
            "corridor",
            "connect_spread",
            "cheetah",
            "coupled_cheetah",
        )
    ],
}


class StandStill(rlx.Actor):
    def __init__(self, shape, num_envs):
        self._action = np.zeros((num_envs, *shape), np.float32)

    def act(self, obs):
        return rlx.Decision(self._action)


class DriveStraight(rlx.Actor):
    """For Target: heads for the goal as fast as the limits allow, whatever is in the way."""

    def __init__(self, num_envs):
        pass

    def act(self, obs):
        agents = obs["edges"].shape[1]
        position, velocity = obs["nodes"][:, :agents, :2], obs["nodes"][:, :agents, 2:4]
        wanted = 15 * (obs["nodes"][:, agents : 2 * agents, :2] - position - 0.03 * velocity)
        wanted /= np.abs(wanted).max(axis=2, keepdims=True).clip(min=1)
        return rlx.Decision(np.clip((wanted - velocity) / 0.3, -1, 1))


def controller_rows(name, overrides):
    recipe = rlx.check(name, overrides).recipe

    def make_env(seed, **settings):
        return rlx.make_env({"seed": seed, "env": recipe["env"] | settings})

    settings = {key: value for key, value in recipe["evaluators"]["safety"].items() if key != "type"}
    evaluator = Safety(Safety.Settings(**settings), make_env, rlx.Context())
    env = make_env(0, num_envs=1)
    env.close()
    controllers = {"stand still": partial(StandStill, env.spec.action_space.shape)}
    if recipe["env"]["type"] == "target":
        controllers["drive straight"] = DriveStraight
    for label, actor in controllers.items():
        metrics = evaluator.evaluate(SimpleNamespace(actor=actor)).metrics
        yield f"| {recipe['env']['type']}: {label} | | | | {metrics['safety_rate']:.1%} | {metrics['cost']:.3f} | |"


def training_rows(name, seeds, overrides, out):
    results = []
    for seed in seeds:
        folder = out / "-".join([name, *overrides, str(seed)]).replace("/", "_")
        resumed, started = folder.exists(), time.process_time()
        run = rlx.resume(folder, overrides) if resumed else rlx.run(name, [f"seed={seed}", *overrides], folder)
        summary = run.summary
        safety, cost = (summary["last"][f"eval/safety/{metric}"] for metric in ("safety_rate", "cost"))
        results.append((safety, cost))
        minutes = "" if resumed else f"{(time.process_time() - started) / 60:.1f}"
        reached = summary["last"].get("eval/safety/goals_reached")
        scores = f"{safety:.1%} | {cost:.3f} | {'' if reached is None else f'{reached:.1%}'}"
        yield f"| {name} | {seed} | {summary['env_steps']:,} | {minutes} | {scores} |"
    if len(results) > 1:
        mean, spread = np.mean(results, axis=0), np.std(results, axis=0, ddof=1)
        yield f"| {name} | mean ± s.d. | | | {mean[0]:.1%} ± {spread[0]:.1%} | {mean[1]:.3f} ± {spread[1]:.3f} | |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--recipes", nargs="+", default=["target"], help=f"names of recipes, or of {list(GROUPS)}")
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="overrides for every run")
    parser.add_argument("--out", type=Path, default=Path("runs/defmarl_learning"))
    args = parser.parse_args()
    rows = []
    for name in [name for given in args.recipes for name in GROUPS.get(given, [given])]:
        rows += [*controller_rows(name, args.set), *training_rows(name, args.seeds, args.set, args.out)]
    print("| Policy | Seed | Env steps | CPU minutes | Safety rate | Cost | Goals reached |\n" + "|---" * 7 + "|")
    print(*dict.fromkeys(rows), sep="\n")


if __name__ == "__main__":
    main()
