"""Measures what refining adds to the G1's prompts, and how near `--go-to` ends. Exits 1 if a target is missed.

python tests/benchmarks/refining.py RUN [PART ...] [--rounds N] [--tasks N] [--seed N] [--threads N]

The parts are `tasks`, `one-leg`, `motion` and `go-to`. Every score is on episodes that the search did not play.
"""

import argparse
import sys
import time

import numpy as np

import rlx
from rlx_prompts import Prompter

FEET = ("left_ankle_roll_link", "right_ankle_roll_link")
EPISODES, MOTION = 32, "gait_forward_0.7"


def one_leg(physics, link):
    """Stands tall, with the right foot 15 cm above the left."""
    left, right = (link(name)[:, 2] for name in FEET)
    return ((right - left) / 0.15).clip(0, 1) * ((physics[:, 2] - 0.5) / 0.15).clip(0, 1)


def before_and_after(options, prompter, prompt):
    began = time.process_time()
    refined = prompter.refine(prompt, options.rounds)
    seconds = time.process_time() - began
    return prompter.play(prompt), prompter.play(refined), f"{seconds:.0f} CPU seconds"


def opened(options, *overrides, episodes=EPISODES):
    run = rlx.load(options.run, [f"env.threads={options.threads}", *overrides])
    return run, Prompter(run, episodes=episodes, seed=options.seed)


def tasks(options):
    _, prompter = opened(options)
    names, returns = np.random.default_rng(options.seed).permutation(prompter.names()["reward"]), []
    for name in names[: options.tasks].tolist():
        try:
            prompt = prompter.reward(name)
        except rlx.InputError as error:
            print(f"{name}: counts as 0 before and after, as {error}")
            returns.append([0, 0])
            continue
        *results, cost = before_and_after(options, prompter, prompt)
        returns.append([result.scores[0]["return"] for result in results])
        print(f"{name}: return {returns[-1][0]:.0f} to {returns[-1][1]:.0f}, {cost}", flush=True)
    before, after = np.mean(returns, axis=0)
    print(f"mean of {len(returns)} tasks: {before:.0f} to {after:.0f}, {after / before - 1:+.0%}")
    return after >= 1.15 * before


def standing_on_one_leg(options):
    run, prompter = opened(options, "env.payload=4")
    env = run.make_env(0, num_envs=1)

    def seconds(result):
        """With the right foot 5 cm above the left, and the pelvis above 0.6 m."""
        states = result.states[1:].reshape(-1, result.states.shape[-1])
        left, right = env.link_positions(states, FEET)[..., 2].T
        return ((right - left > 0.05) & (states[:, 2] > 0.6)).sum() * env.spec.control_period / EPISODES

    *results, cost = before_and_after(options, prompter, prompter.reward(one_leg))
    before, after = map(seconds, results)
    print(f"on one leg with 4 kg: {before:.2f} s to {after:.2f} s of 10, {cost}", *results, sep="\n  ")
    return after >= 2 * before and after > 0


def motion(options):
    _, prompter = opened(options, "env.payload=4")
    *results, cost = before_and_after(options, prompter, prompter.track(MOTION, 200))
    before, after = (result.scores[0]["distance"] for result in results)
    print(
        f"{MOTION} with 4 kg: distance {before:.3f} to {after:.3f}, {after / before - 1:+.0%}, {cost}",
        *results,
        sep="\n  ",
    )
    return after <= 0.85 * before


def go_to(options):
    _, prompter = opened(options, episodes=4)
    misses = []
    for angle in np.radians(np.arange(0, 360, 36)):
        place = (3 * np.array([np.cos(angle), np.sin(angle)])).round(3)
        misses += list(np.linalg.norm(prompter.play(prompter.go_to(*place)).states[-1, :, :2] - place, axis=1))
    share = np.mean(np.array(misses) <= 0.3)
    print(f"go-to: {share:.0%} of {len(misses)} end within 0.3 m of a point 3 m away; median {np.median(misses):.2f} m")
    return share >= 0.9


PARTS = {"tasks": tasks, "one-leg": standing_on_one_leg, "motion": motion, "go-to": go_to}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("run")
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    for option, default in {"rounds": 10, "tasks": 10, "seed": 100, "threads": 2}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    given = parser.parse_args()
    sys.exit(sum(not PARTS[part](given) for part in given.parts) > 0)
