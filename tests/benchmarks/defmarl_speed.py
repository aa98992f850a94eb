"""Splits an iteration of Def-MARL into its parts, and compares it with its matrix products alone.

    python tests/benchmarks/defmarl_speed.py [RECIPE] [key=value ...]

The products of one iteration are recorded, with their shapes and strides, and replayed with nothing between them.
Times are CPU time on one thread. The aims: at most 3 times the products, and under 10% in simulation and GAE.
"""

import argparse
import time
from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import rlx
from rlx_buffers import Episodes
from rlx_defmarl import DefMarl

# The position of the first factor among each operation's arguments.
PRODUCTS = {"mm": 0, "bmm": 0, "addmm": 1, "addmm_": 1, "baddbmm": 1}


class ProductRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.products = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        first = PRODUCTS.get(operation.overloadpacket.__name__)
        if first is not None:
            self.products[tuple((factor.shape, factor.stride()) for factor in args[first : first + 2])] += 1
        return operation(*args, **(kwargs or {}))


def replay(products):
    seconds = 0
    for layouts, count in products.items():
        left, right = (
            torch.randn(1 + sum((n - 1) * s for n, s in zip(shape, stride, strict=True))).as_strided(shape, stride)
            for shape, stride in layouts
        )
        multiply = torch.mm if left.ndim == 2 else torch.bmm
        result = multiply(left, right)
        started = time.process_time()
        for _ in range(count):
            multiply(left, right, out=result)
        seconds += time.process_time() - started
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipe", nargs="?", default="defmarl")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--iterations", type=int, default=5)
    args = parser.parse_args()
    torch.set_num_threads(1)
    section = rlx.check(args.recipe, args.overrides).recipe["agent"]
    settings = DefMarl.Settings(**{key: value for key, value in section.items() if key != "type"})
    env = rlx.make_env(args.recipe, args.overrides)
    storage = DefMarl.plan(settings, env.spec).buffers["rollout"]
    agent = DefMarl(settings, env.spec, rlx.Context())
    buffers = {"rollout": Episodes(Episodes.Settings(), env, storage, rlx.Context())}
    explorer, obs, spent = agent.explorer(buffers), env.reset(), Counter()

    def timed(part, function):
        def call(*arguments):
            started = time.process_time()
            result = function(*arguments)
            spent[part] += time.process_time() - started
            return result

        return call

    env.step = timed("simulation", env.step)
    agent._rollouts.run_critics = timed("critics", agent._rollouts.run_critics)
    agent.targets = timed("gae", agent.targets)

    def iterate():
        nonlocal obs
        started = time.process_time()
        while not buffers["rollout"].is_full():
            decision = explorer.act(obs)
            step = env.step(decision.action)
            explorer.observe(step)
            buffers["rollout"].add(obs, decision, step)
            obs = step.obs
        spent["collection"] += time.process_time() - started
        agent.update(buffers)
        spent["iteration"] += time.process_time() - started

    with ProductRecorder() as recorder:
        iterate()
    spent.clear()
    for _ in range(args.iterations):
        iterate()
        spent["products"] += replay(recorder.products)

    total = spent["iteration"]
    parts = {
        "collection: simulation": spent["simulation"],
        "collection: policy and storing": spent["collection"] - spent["simulation"],
        "targets: critics": spent["critics"],
        "targets: GAE": spent["gae"],
        "update": total - spent["collection"] - spent["critics"] - spent["gae"],
        "whole iteration": total,
        "its matrix products alone": spent["products"],
    }
    print("| Part | ms | Share |\n|---|---|---|")
    for part, seconds in parts.items():
        print(f"| {part} | {1000 * seconds / args.iterations:.0f} | {seconds / total:.1%} |")
    print(f"\nIteration / products: {total / spent['products']:.2f}")
    print(f"Simulation and GAE: {(spent['simulation'] + spent['gae']) / total:.1%}")


if __name__ == "__main__":
    main()
