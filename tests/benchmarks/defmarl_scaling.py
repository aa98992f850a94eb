"""Evaluates a trained particle team at other sizes and equal density, each in a process of its own.

    python tests/benchmarks/defmarl_scaling.py RUN [--agents 8 32 128 512] [--episodes 32] [--set KEY=VALUE ...]

Exits with 1 if a process needs more than 4 GB. Memory per agent is the growth of the peak during the evaluation, over
the agents that are simulated together.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import rlx


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(folder, agents, episodes, extra):
    batch = max(1, min(episodes, 1024 // agents))
    overrides = [
        f"env.num_agents={agents}",
        "env.keep_density=true",
        f"evaluators.safety.episodes={episodes}",
        f"evaluators.safety.num_envs={batch}",
        *extra,
    ]
    run = rlx.load(folder, overrides)
    run.agent.actor(1)  # Imports and loads all that does not grow with the team.
    before, started = peak_bytes(), time.process_time()
    metrics = run.evaluate()
    seconds, peak = time.process_time() - started, peak_bytes()
    row = (
        f"| {agents} | {metrics['eval/safety/safety_rate']:.1%} | {metrics['eval/safety/cost']:.3f} "
        f"| {metrics['eval/safety/goals_reached']:.1%} "
        f"| {1e6 * seconds / (episodes * agents * metrics['eval/safety/episode_steps']):.0f} "
        f"| {(peak - before) / (batch * agents) / 1e3:.0f} | {peak / 1e9:.2f} |"
    )
    return row, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("--agents", nargs="+", type=int, default=[8, 32, 128, 512])
    parser.add_argument("--episodes", type=int, default=32)
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="overrides for every evaluation")
    args = parser.parse_args()
    print("| Agents | Safety rate | Cost | Goals reached | CPU µs per agent and step | kB per agent | Peak GB |")
    print("|---" * 7 + "|")
    peaks = []
    for agents in args.agents:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            row, peak = pool.submit(measure, args.run, agents, args.episodes, args.set).result()
        print(row, flush=True)
        peaks.append(peak)
    sys.exit(max(peaks) > 4e9)


if __name__ == "__main__":
    main()
