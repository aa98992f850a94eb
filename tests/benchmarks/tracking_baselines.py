"""Scores a stored G1 run beside its controls, and shows where its curriculum has gone.

python tests/benchmarks/tracking_baselines.py RUN
"""

import argparse
from contextlib import closing

import numpy as np
from scipy.stats import spearmanr

import rlx
from rlx_emd.tracking import Tracking


class HoldPose(rlx.PromptedActor):
    """An agent, and its own actor, that sends one action whatever it is told."""

    def __init__(self, action):
        self.action = action

    def actor(self, num_envs):
        return self

    def act(self, obs):
        return rlx.Decision(np.tile(self.action, (len(self.prompt), 1)))

    def tracking_prompts(self, frames, window, decay=1.0):
        return np.zeros((1, 1))

    goal_prompts = reward_prompts = visited_states = NotImplemented


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    run = rlx.load(parser.parse_args().run)
    settings = {key: value for key, value in run.recipe["evaluators"]["tracking"].items() if key != "type"}

    def evaluate(agent, **changes):
        return Tracking(Tracking.Settings(**settings | changes), run.make_env, rlx.Context()).evaluate(agent)

    with closing(run.make_env(0, num_envs=1)) as env:
        mean_pose = np.concatenate([env.pose(clip.physics) for clip in env.demonstrations()]).mean(0)
        hold = HoldPose(env.actions_for(mean_pose))

    print("| env_steps | EMD | upright |\n|---|---|---|")
    for row in run.history():
        if "eval/tracking/emd" in row:
            print(f"| {row['step']:,} | {row['eval/tracking/emd']:.3f} | {row['eval/tracking/upright']:.3f} |")

    results = {
        "the agent, evaluated afresh": evaluate(run.agent),
        "prompted with the wrong clip": evaluate(run.agent, wrong_prompts=True),
        "holding the mean pose": evaluate(hold),
    }
    print("\n| Policy | EMD | upright |\n|---|---|---|")
    for name, result in results.items():
        print(f"| {name} | {result.metrics['emd']:.3f} | {result.metrics['upright']:.3f} |")

    # The weights that training really used, against scores that they were not computed from.
    scores, priorities = results["the agent, evaluated afresh"].scores, run.buffer_state("expert")["priorities"]
    hardest_first = sorted(scores, key=scores.get, reverse=True)
    quarter = len(scores) // 4
    worst, best = (
        sum(priorities[name] for name in part) for part in (hardest_first[:quarter], hardest_first[-quarter:])
    )
    correlation = spearmanr([scores[name] for name in scores], [priorities[name] for name in scores]).statistic
    print(
        f"\nOf {len(scores)} clips, the worst {quarter} have {worst:.0%} of the priority and the best {quarter} have "
        f"{best:.0%}; each began with {quarter / len(scores):.0%}. Rank correlation with EMD: {correlation:.2f}."
    )


if __name__ == "__main__":
    main()
