"""Scores a stored G1 run on getting up, running, crouching and motions that it has not seen, and films each.

    python -m tests.benchmarks.whole_body RUN UNSEEN RUNNING OUT [--seed N]

UNSEEN and RUNNING are motion files or folders. OUT gets a sheet of frames, and a video of a fall and what follows.
"""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

import rlx
from rlx_emd import Tracking
from rlx_prompts import Prompter, Rollout
from rlx_protocols import video_tools
from tests.benchmarks.walking import score_tasks

REWARDS = ("move-ego-0-0.7", "move-ego-0-1.7", "move-ego-low0.45-0-0", "sitonground")
SIDEWAYS_SPEED, SHOVE = 1, 4.0


def score_tracking(run, motions, seed):
    """Gives, for each file, the name of the clip whose EMD is the median, among those on the floor if there are any."""
    result = Tracking(Tracking.Settings(motions=motions), run.make_env, rlx.Context(seed=seed)).evaluate(run.agent)
    shown = {name: round(value, 2) for name, value in result.metrics.items() if not name.endswith("_std")}
    print(f"\n{motions}: {shown}")
    typical = []
    for file in sorted({row["item"].split("@")[0] for row in result.table}):
        rows = [row for row in result.table if row["item"].startswith(file)]
        means = {key: np.mean([row[key] for row in rows]) for key in ("completed", "emd", "link_error")}
        print(f"  {file}, {len(rows)} clips: " + ", ".join(f"{key} {value:.2f}" for key, value in means.items()))
        special = [row for row in rows if "rises" in row or row["kind"] == "running"] or rows
        typical.append(sorted(special, key=lambda row: row["emd"])[len(special) // 2]["item"])
    return typical


def shoved(run, prompt, seed):
    """The states of a robot that follows one prompt throughout, and is thrown sideways after 2 s."""
    with closing(run.make_env(seed, num_envs=1)) as env:
        rollout = Rollout(run.agent, env, env.task_starts())
        before = rollout.run(100, lambda *_: prompt.vectors).states
        env.simulator.qvel[:, SIDEWAYS_SPEED] += SHOVE
        return np.concatenate([before, rollout.run(400, lambda *_: prompt.vectors).states[1:]])[:, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("run", "unseen", "running"):
        parser.add_argument(name)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    recovery = ["evaluators.tracking=null", "prioritizer=null", "evaluators.recovery.type=recovery"]
    run = rlx.load(args.run, ["env.clip_seconds=10", f"evaluators.recovery.seed={args.seed}", *recovery])
    print(run.evaluate())
    rows = []
    with Prompter(run, episodes=10, seed=args.seed) as prompter, closing(run.make_env(0, num_envs=1)) as env:
        prompts = prompter.rewards(REWARDS)
        for prompt in prompts:
            print(result := prompter.play(prompt))
            rows.append(video_tools.Scene(caption=prompt.name, states=result.states[:300, 0]))
        for motions in (args.unseen, args.running):
            clips = {clip.name: clip.physics for clip in env.demonstrations(motions)}
            for name in score_tracking(run, motions, args.seed):
                states = prompter.play(prompter.track(clips[name])).states[:, 0]
                rows += [
                    video_tools.Scene(caption=name, states=states),
                    video_tools.Scene(caption="its clip", states=clips[name]),
                ]
        rows.append(video_tools.Scene(caption="", states=shoved(run, prompts[0], args.seed)))
        sheet = [list(video_tools.frames(env, [row], len(row.states) // 12, (130, 140)))[:12] for row in rows]
        Image.fromarray(np.vstack([np.hstack(row) for row in sheet])).save(args.out / "frames.png")
        video = video_tools.gif(video_tools.frames(env, rows[-1:], 4, (360, 270)), 4 * env.spec.control_period)
        (args.out / "getting_up.gif").write_bytes(video)
    score_tasks(run, 2)


if __name__ == "__main__":
    main()
