"""Scores a stored G1 run beside its controls, and shows where its curriculum has gone.

python tests/benchmarks/tracking_baselines.py RUN
"""

import argparse
from contextlib import closing

import numpy as np
from scipy.stats import spearmanr

import rlx
from rlx_emd import Tracking


class OpenLoop(rlx.PromptedActor):
    """An agent, and its own actor, whose prompts are the actions that `plan` makes of a clip's frames."""

    def __init__(self, plan):
        self.plan = plan

    def actor(self, num_envs):
        return self

    def act(self, obs):
        return rlx.Decision(self.prompt)

    def tracking_prompts(self, frames, window, decay=1.0):
        return self.plan(frames)

    goal_prompts = reward_prompts = visited_states = NotImplemented


def score_with_controls(run, motions=None):
    """The evaluation of each policy, on `motions` or else on the run's own clips."""
    settings = {key: value for key, value in run.recipe["evaluators"]["tracking"].items() if key != "type"}

    def evaluate(agent, **changes):
        changed = Tracking.Settings(**settings | {"motions": motions} | changes)
        return Tracking(changed, run.make_env, rlx.Context()).evaluate(agent)

    untrained = type(run.agent)(run.agent.settings, run.env_spec, rlx.Context(seed=run.recipe["seed"]))
    with closing(run.make_env(0, num_envs=1)) as env:
        mean_pose = np.concatenate([env.pose(clip.physics) for clip in env.demonstrations()]).mean(0)
        hold = OpenLoop(lambda frames: env.actions_for(mean_pose)[None])
        replay = OpenLoop(lambda frames: env.actions_for(frames["pose"][1:, : len(mean_pose)] + env.default_pose))
        return {
            "the agent": evaluate(run.agent),
            "prompted with the wrong clip": evaluate(run.agent, wrong_prompts=True),
            "untrained": evaluate(untrained),
            "holding the mean pose": evaluate(hold),
            "the clip's angles as PD targets": evaluate(replay),
        }


def worst_quarter(scores):
    return sorted(scores, key=scores.get, reverse=True)[: len(scores) // 4]


def print_scores(results):
    print("\n| Policy | EMD | EMD of the worst quarter | upright |\n|---|---|---|---|")
    for name, result in results.items():
        scores = {row["item"]: row["emd"] for row in result.table}
        worst = np.mean([scores[clip] for clip in worst_quarter(scores)])
        print(f"| {name} | {result.metrics['emd']:.3f} | {worst:.3f} | {result.metrics['upright']:.3f} |")


def print_curve(run):
    print("| env_steps | completed | travel | EMD |\n|---|---|---|---|")
    for row in run.history():
        if "eval/tracking/emd" in row:
            cells = (f"{row.get(f'eval/tracking/{name}', np.nan):.2f}" for name in ("completed", "travel", "emd"))
            print(f"| {row['step']:,} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    run = rlx.load(parser.parse_args().run)
    print_curve(run)
    results = score_with_controls(run)
    print_scores(results)

    # The weights that training really used, against scores that they were not computed from.
    scores, priorities = results["the agent"].scores, run.buffer_state("expert")["priorities"]
    worst = worst_quarter(scores)
    correlation = spearmanr([scores[name] for name in scores], [priorities[name] for name in scores]).statistic
    print(
        f"\nOf {len(scores)} clips, the worst {len(worst)} have {sum(priorities[name] for name in worst):.0%} of the "
        f"priority; they began with {len(worst) / len(scores):.0%}. Rank correlation with EMD: {correlation:.2f}."
    )


if __name__ == "__main__":
    main()
