"""Times the inference of all 38 of the G1's reward prompts against that of one, from 150,000 states.

python tests/benchmarks/reward_inference.py [RECIPE]

Each time covers everything from physics states to prompts. The weights are untrained, which changes no cost.
"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import rlx
from rlx_prompts import Prompter

STATES, ROUNDS, TARGET = 150_000, 3, 2.0


def main(recipe="fb"):
    with tempfile.TemporaryDirectory() as folder:
        untrained = ["train.env_steps=1", "evaluators=null", "prioritizer=null", "env.threads=1"]
        run = rlx.run(recipe, untrained, Path(folder, "run"))
        with closing(run.make_env(0, num_envs=1)) as env:
            tasks, frames = env.reward_tasks(), np.concatenate([clip.physics for clip in env.demonstrations()])
        rng = np.random.default_rng(0)
        states = rng.choice(frames, STATES)
        states[:, 36:] += rng.normal(size=(STATES, 35)) * rng.uniform(0, 2, (STATES, 1))
        run.agent.visited_states = lambda: states

        def seconds(chosen):
            with Prompter(run) as prompter:
                began = time.process_time()
                assert len(prompter.rewards(chosen)) == len(chosen)
                return time.process_time() - began

        one, every = np.min([(seconds(["move-ego-0-0.7"]), seconds(tasks)) for _ in range(ROUNDS)], axis=0)
    print(f"CPU seconds, best of {ROUNDS}: 1 task {one:.2f}, {len(tasks)} tasks {every:.2f}; ratio {every / one:.2f}")
    return every / one <= TARGET


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
