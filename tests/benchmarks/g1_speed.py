"""How much the G1 task costs over its bare physics.

    python tests/benchmarks/g1_speed.py [--worlds 256] [--threads 2]

Before each step a bare `mujoco.batch.Batch` of the same model is given the task's states and controls, so both
simulate the same motion. The bare batch has no per-world parameters and computes nothing after its last substep.
"""

import argparse
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
from mujoco.batch import Batch

import rlx
from rlx_humanoid import G1, G1Settings, robot


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worlds", type=int, default=256)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--motions", default="starter")
    args = parser.parse_args()

    env = G1(G1Settings(num_envs=args.worlds, threads=args.threads, motions=args.motions), rlx.Context())
    bare = Batch(env.simulator.model, args.worlds, args.threads)
    wall, cpu = defaultdict(float), defaultdict(float)

    @contextmanager
    def timed(name):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        yield
        wall[name] += time.perf_counter() - wall_start
        cpu[name] += time.process_time() - cpu_start

    def simulate_both(substeps, simulate=env.simulator.step):
        with timed("bare"):
            bare.state[:] = env.simulator.get_state()
            bare.step(None, substeps)
        with timed("physics"):
            return simulate(substeps)

    env.simulator.step = simulate_both
    env.reset()
    rng = np.random.default_rng(0)
    for action in rng.normal(0, 0.25, (args.steps, args.worlds, robot.NUM_JOINTS)).astype(np.float32):
        with timed("task"):
            env.step(action)
    wall["task"] -= wall["bare"]
    cpu["task"] -= cpu["bare"]

    env_steps = args.steps * args.worlds
    print(f"{args.worlds} worlds, {args.threads} threads")
    for name in ("bare", "task"):
        print(f"{name}: {env_steps / wall[name]:,.0f} steps/s, {1e6 * cpu[name] / env_steps:.0f} us of CPU a step")
    print(f"rate of the task / bare: {wall['bare'] / wall['task']:.0%}")
    print(f"CPU of the task's physics / bare: {cpu['physics'] / cpu['bare']:.0%}")
    print(f"CPU of the serial rest / bare: {(cpu['task'] - cpu['physics']) / cpu['bare']:.1%}")


if __name__ == "__main__":
    main()
