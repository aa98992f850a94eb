"""Trains the Go2 on a dog's motions but for two, and scores it on those and on reward prompts.

    python -m tests.benchmarks.quadruped URDF MOTIONS OUT [--episodes N] [key=value ...]

A run that is already in OUT is scored as it is, with the overrides.
"""

import argparse
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.signal import periodogram

import rlx
from rlx import travel_tools
from rlx_emd import Tracking
from rlx_prompts import Prompter
from rlx_world import Simulator

UNSEEN = ("pace2", "trot2")
COMMANDS = {
    "move-ego-0-0.5": (0, 0.5),
    "move-ego-0-1": (0, 1),
    "move-ego-0-1.5": (0, 1.5),
    "move-ego-180-0.3": (0, -0.3),
    "move-ego-90-0.3": (1, 0.3),
    "rotate-z-1-0.2": (2, 1),
    "rotate-z--1-0.2": (2, -1),
}
"""Which of the forward speed, the sideways speed and the rate of turning each task names, and its value."""


def gait(env, states):
    """Strides a second, the least lift of a foot, and the correlation in height of diagonal feet: 1 in a trot."""
    model, states = env.simulator.model, states[len(states) // 5 :]
    posed = Simulator(model, len(states), 1)
    places = posed.bind("xpos")
    posed.qpos[:] = states[:, : model.nq]
    posed.forward()
    heights = places[:, [model.body(name).id for name in env.control_interface()["feet"]["links"]], 2]
    frequencies, power = periodogram(heights[:, 0], fs=50, nfft=4096)
    together = np.corrcoef(heights.T)
    lift = np.percentile(heights, 95, axis=0) - np.percentile(heights, 5, axis=0)
    return frequencies[power.argmax()], lift.min(), (together[0, 3] + together[1, 2]) / 2


def score_commands(run, episodes):
    print(
        "\n| Reward | Asked | Got | Falls | Within 25% | Strides a second | Least lift | Diagonal |\n"
        + "|---" * 8
        + "|"
    )
    with Prompter(run, episodes=episodes) as prompter, closing(run.make_env(0, num_envs=1)) as env:
        for prompt, (axis, wanted) in zip(prompter.rewards(list(COMMANDS)), COMMANDS.values(), strict=True):
            played = prompter.play(prompt).states.swapaxes(0, 1)
            *velocity, falls = np.array([list(travel_tools.moving(env, each).values()) for each in played]).T
            got = velocity[axis]
            near = np.mean((np.abs(got / wanted - 1) <= 0.25) & (falls == 0))
            steps = " | ".join(f"{value:.2f}" for value in np.median([gait(env, each) for each in played], axis=0))
            print(f"| {prompt.name} | {wanted} | {got.mean():.2f} | {falls.mean():.0%} | {near:.0%} | {steps} |")
        for clip in env.demonstrations():
            if clip.name in ("pace1", "trot1"):
                print(f"| The clip {clip.name} |" + " |" * 4, *(f"{value:.2f} |" for value in gait(env, clip.physics)))


def score_tracking(run, motions, episodes):
    settings = Tracking.Settings(motions=motions, window=run.recipe["evaluators"]["tracking"]["window"])
    results = [Tracking(settings, run.make_env, rlx.Context(seed=seed)).evaluate(run.agent) for seed in range(episodes)]
    rows = [row for result in results for row in result.table]
    print("\n| Unseen clip | completed | travel | EMD |\n" + "|---" * 4 + "|")
    for name, own in ({name: [row for row in rows if row["item"] == name] for name in UNSEEN} | {"both": rows}).items():
        completed, emd = (np.mean([row[key] for row in own]) for key in ("completed", "emd"))
        print(f"| {name} | {completed:.2f} | {travel_tools.pooled(own):.2f} | {emd:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("urdf", "motions", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--episodes", type=int, default=20)
    args = parser.parse_intermixed_args()
    out = args.out.absolute()
    if (out / "run").exists():
        run = rlx.load(out / "run", args.overrides)
    else:
        for file in args.motions.glob("*.txt"):
            folder = out / ("unseen" if file.stem in UNSEEN else "seen")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder)
        run = rlx.run("go2", [f"env.model={args.urdf}", f"env.motions={out / 'seen'}", *args.overrides], out / "run")
    print(f"Trained in {run.summary['seconds'] / 60:.1f} minutes.")
    score_tracking(run, str(out / "unseen"), args.episodes)
    score_commands(run, args.episodes)


if __name__ == "__main__":
    main()
