"""Times the update of `bfm_zero` against the plain eager one of the tests, and against the machine's product rate.

    python -m tests.benchmarks.fb_update [laptop | wide] [--compile] [key=value ...]

The contenders take turns, and times are medians of CPU time on one thread.
"""

import argparse
import statistics
from time import process_time

import torch
from rlx.agent_tools import uses_bfloat16
from torch.utils.flop_counter import FlopCounterMode

import rlx
from rlx_fb_cpr_aux import FBCPRAux
from tests.plugins.fb.plain_bfm_zero import PlainBFMZero, aux_weights, on_g1

NETWORKS = ("forward", "actor", "critic", "aux_critic", "discriminator")
SIZES = {"laptop": [], "wide": ["agent.batch_size=1024", *(f"agent.{name}.width=1024" for name in NETWORKS)]}
CYCLE = 8
"""Updates in which every network has its turns."""


def seconds(function, repeats):
    started = process_time()
    for _ in range(repeats):
        function()
    return (process_time() - started) / repeats


def product_rate(dtype):
    left, right = torch.randn(2, 1024, 1024).to(dtype)
    return 2 * 1024**3 / statistics.median(seconds(lambda: left @ right, 5) for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("size", nargs="?", default="laptop", choices=SIZES)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--compile", action="store_true", help="also times compiled updates, which takes minutes")
    args = parser.parse_intermixed_args()
    torch.set_num_threads(1)
    overrides = [*SIZES[args.size], *args.overrides]
    parts = on_g1("bfm_zero", overrides)
    buffers = parts.buffers

    def agent(precision, compiled=False):
        settings = parts.agent.settings.model_copy(update={"precision": precision, "compile": compiled})
        return FBCPRAux(settings, parts.env.spec, rlx.Context())

    def plain(precision):
        reference = PlainBFMZero(agent("float32"), aux_weights(parts.agent))
        return torch.autocast("cpu", enabled=precision == "bfloat16", cache_enabled=False)(reference.update)

    with FlopCounterMode(display=False) as counter:
        counted = agent("float32")
        seconds(lambda: counted.update(buffers), CYCLE)
    precisions = ("float32", "bfloat16") if uses_bfloat16("auto", torch.device("cpu")) else ("float32",)
    contenders = {("plain", precision): plain(precision) for precision in precisions}
    contenders |= {("rlx", precision): agent(precision).update for precision in precisions}
    if args.compile:
        contenders |= {("rlx, compiled", precision): agent(precision, True).update for precision in precisions}
    first = {key: seconds(lambda update=update: update(buffers), CYCLE) for key, update in contenders.items()}
    repeats = CYCLE * max(1, round(0.3 / CYCLE / first["rlx", "float32"]))
    times = {key: [] for key in contenders}
    for _ in range(5):
        for key, update in contenders.items():
            times[key].append(seconds(lambda update=update: update(buffers), repeats))

    rates = {precision: product_rate(getattr(torch, precision)) for precision in precisions}
    operations, baseline = counter.get_total_flops() / CYCLE, statistics.median(times["plain", "float32"])
    print(
        f"{operations / 1e9:.2f} GFLOP an update;",
        *(f"{name} {rate / 1e9:.0f} GFLOP/s" for name, rate in rates.items()),
    )
    print("| Update | Precision | ms | Times plain float32 | Share of the product rate |\n|---|---|---|---|---|")
    for (name, precision), samples in times.items():
        taken = statistics.median(samples)
        share = "" if name == "plain" else f"{operations / taken / rates[precision]:.0%}"
        print(f"| {name} | {precision} | {1e3 * taken:.1f} | {baseline / taken:.2f} | {share} |")


if __name__ == "__main__":
    main()
