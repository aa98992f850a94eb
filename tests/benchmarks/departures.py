"""Trains the first third of `bfm_zero` with one thing changed, and prints a row of scores for each change.

    python -m tests.benchmarks.departures OUT [NAME ...] [--steps N] [--seed N]

A run that is already in OUT is only scored. The curriculum is off in all but its own row, as its evaluations would be
a large share of so short a run.
"""

import argparse
from pathlib import Path

import numpy as np

import rlx
from rlx_prompts import Prompter
from tests.benchmarks.walking import task_returns, tracked

NO_CURRICULUM = {"evaluators": None, "prioritizer": None}
PUBLISHED_TASKS = {
    **dict.fromkeys(["agent.feedforward", "agent.gait_clock", "agent.end_at_fall", "agent.mirror"], False),
    "agent.practice": None,
    "agent.p_goal": 0.2,
    "agent.p_expert": 0.6,
    "agent.p_relabel": 0.8,
    "agent.mixed_rollouts": True,
    "agent.z_period": 50,
    "agent.expert_rollout_share": 0.39,
}
CHANGES = {
    "fb_cpr_aux": {},
    "fb_cpr": {"agent.type": "fb_cpr"},
    "fb": {"agent.type": "fb"},
    "curriculum": {},
    "spheres": {"agent.backward.spheres": None},
    "value_head": {"agent.forward.value_head": False},
    "swish": {f"agent.{name}": {"kind": "simple", "embedding_layers": 0} for name in ("forward", "actor")},
    "return_steps": {"agent.return_steps": 1},
    "action_repeat": {"train.action_repeat": 1, "agent.discount": 0.95**0.5, "agent.burst_updates": 2},
    "practice": PUBLISHED_TASKS,
    **{name: {f"agent.{name}": False} for name in ("feedforward", "gait_clock", "end_at_fall", "mirror")},
}


def train(name, folder, steps, seed):
    if folder.exists():
        return rlx.load(folder)
    budget = {"train.env_steps": steps, "train.eval_every": steps // 3, "agent.lr_decay_updates": 24_000}
    one_core = {"train.overlap": False, "train.save_replay": False}
    changes = CHANGES[name] | ({} if name == "curriculum" else NO_CURRICULUM)
    return rlx.run("bfm_zero", {"seed": seed} | budget | one_core | changes, folder)


def row(name, run):
    metrics = tracked(run).metrics
    with Prompter(run, episodes=8) as prompter:
        (walk,) = prompter.play(prompter.reward("move-ego-0-0.7")).scores
    cells = [*(metrics[key] for key in ("completed", "travel", "distance")), walk["forward_speed"], walk["falls"]]
    tasks = np.mean(list(task_returns(run, 2).values()))
    return f"| {name} | {' | '.join(f'{cell:.2f}' for cell in cells)} | {tasks:.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help=f"by default all of {', '.join(CHANGES)}")
    parser.add_argument("--steps", type=int, default=1_024_000)
    parser.add_argument("--seed", type=int, default=21)
    args = parser.parse_intermixed_args()
    rows = [row(name, train(name, args.out / name, args.steps, args.seed)) for name in args.names or CHANGES]
    print("| Change | completed | travel | distance | Speed for 0.7 m/s | Falls | 38 tasks |\n" + "|---" * 7 + "|")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
