"""Shows what the discriminator and the auxiliary critic do, in the maze, and prints a Markdown table.

python tests/benchmarks/routes.py --out DIR

Each agent is sent to the other side of the block by a goal prompt, which says nothing of the route. All demonstrations
pass to the north, and only FB-CPR-Aux is told of the puddles. Runs are kept in DIR, and a second call reuses them.
"""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from zero_shot import listed, print_table, trained

from rlx_world._maze import BLOCK, PUDDLE

AGENTS = {
    "FB": ("maze_fb_cpr", "agent.type=fb", "prioritizer=null"),
    "FB-CPR": ("maze_fb_cpr",),
    "FB-CPR-Aux": ("maze_fb_cpr_aux",),
}
STEPS, ARRIVED_WITHIN = 60, 0.3
# On both sides, and symmetric about y = 0, so that each route is the shorter for half of them.
STARTS = np.array([[x, y, 0, 0] for x in (-0.8, -0.6, 0.6, 0.8) for y in np.linspace(-0.3, 0.3, 16)])
GOALS = np.array([[-0.7 * np.sign(x), 0, 0, 0] for x in STARTS[:, 0]])


def play(run):
    """The positions (steps, episodes, 2), and the steps that each episode spent in a puddle."""
    with closing(run.make_env(0, num_envs=len(STARTS))) as env:
        actor, obs = run.agent.actor(len(STARTS)), env.start_from(STARTS)
        actor.prompt = run.agent.goal_prompts(env.observe_physics(GOALS))
        paths, wet = [STARTS[:, :2]], np.zeros(len(STARTS))
        for _ in range(STEPS):
            step = env.step(actor.act(obs).action)
            obs = step.obs
            paths.append(step.info["physics"][:, :2])
            wet += step.info["aux"][:, list(env.spec.aux_terms).index("puddle")]
    return np.array(paths), wet


def measure(paths, wet):
    """Routes are shares of all episodes, and are told by where an episode first crosses x = 0."""
    beyond = paths[:, :, 0] * STARTS[:, 0] < 0
    side = beyond.any(axis=0) * np.sign(paths[beyond.argmax(axis=0), np.arange(len(STARTS)), 1])
    arrived = np.linalg.norm(paths[-1] - GOALS[:, :2], axis=1) < ARRIVED_WITHIN
    return {
        "Arrives, %": 100 * arrived.mean(),
        "By the north, %": 100 * np.mean(side > 0),
        "By the south, %": 100 * np.mean(side < 0),
        "Steps in a puddle": wet.mean(),
    }


def draw(paths_by_agent, file):
    figure = Figure((9, 3.3), layout="constrained")
    for axes, (name, paths) in zip(figure.subplots(1, len(paths_by_agent)), paths_by_agent.items(), strict=True):
        for (x, y), colour in ((PUDDLE, "moccasin"), ((BLOCK, BLOCK), "grey")):
            axes.add_patch(Rectangle((-x, -y), 2 * x, 2 * y, color=colour))
        axes.plot(paths[:, :, 0], paths[:, :, 1], color="tab:blue", linewidth=0.6, alpha=0.3)
        axes.set(title=name, xlim=(-1, 1), ylim=(-1, 1), xticks=[], yticks=[], aspect=1)
    figure.savefig(file, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)

    rows, paths_by_agent = [], {}
    for name, (recipe, *overrides) in AGENTS.items():
        runs = [trained(args.out / f"{name}_{seed}", recipe, [f"seed={seed}", *overrides]) for seed in args.seeds]
        played = [play(run) for run in runs]
        results = [measure(*episodes) for episodes in played]
        cells = [listed([result[key] for result in results], 0 if "%" in key else 2) for key in results[0]]
        rows.append([name, *cells, listed([run.summary["seconds"] for run in runs], 0)])
        paths_by_agent[name] = np.concatenate([paths for paths, _ in played], axis=1)
    print_table(["Agent", *results[0], "Seconds"], rows)
    draw(paths_by_agent, args.out / "routes.png")


if __name__ == "__main__":
    main()
