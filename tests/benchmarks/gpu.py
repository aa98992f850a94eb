"""Checks a GPU: every agent's resume, FB-CPR-Aux's losses against the CPU's, and the speed of its update.

    python -m tests.benchmarks.gpu [--recipe bfm_zero_paper] [--only tests losses speed] [key=value ...]

It exits with status 1 if a check fails. The published size needs 40 GB on the card.
"""

import argparse
import gc
import statistics
import subprocess
import sys
from contextlib import closing, nullcontext
from time import perf_counter

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

import rlx
from rlx_fb_cpr_aux import FBCPRAux
from rlx_toolkit.torch_tools import tf32
from tests.plugins.fb.plain_bfm_zero import filled_buffers
from tests.plugins.fb.reference import Reference

LOSSES = ("fb_loss", "ortho_loss", "discriminator_loss", "critic_loss", "aux_critic_loss", "actor_loss")
TOLERANCES = {"float32": 1e-3, "tf32": 2e-2, "bfloat16": 1e-1}
COMPARED_UPDATES = 4
CAPTURED, COMPILED = {"capture": True}, {"capture": True, "compile": True}
CONTENDERS = [("tf32", {}), ("tf32", CAPTURED), ("bfloat16", CAPTURED), ("tf32", COMPILED), ("bfloat16", COMPILED)]


class Bench:
    """Makes agents of one recipe, and buffers that all hold the same steps and draw the same batches."""

    def __init__(self, recipe, overrides):
        section = rlx.check(recipe, overrides).recipe["agent"]
        self.settings = {key: value for key, value in section.items() if key != "type"}
        self.env = rlx.make_env(recipe, [*overrides, "env.num_envs=256"])
        self.filled = filled_buffers(self.env, self.agent("cuda"), steps=20)

    def agent(self, device, precision="float32", **options):
        gc.collect()
        settings = self.settings | {"precision": precision, "capture": False, "compile": False} | options
        return FBCPRAux(FBCPRAux.Settings(**settings), self.env.spec, rlx.Context(device=device))

    def buffers(self, on_device=False):
        wanted = FBCPRAux.plan(FBCPRAux.Settings(**self.settings), self.env.spec).buffers
        buffers = {}
        for key, filled in self.filled.items():
            state = filled.state_dict()
            settings = filled.Settings(on_device=on_device, **{name: state[name] for name in {"capacity"} & set(state)})
            buffers[key] = type(filled)(settings, self.env, wanted[key], rlx.Context(device="cuda"))
            buffers[key].load_state_dict(state)
        return buffers

    def close(self):
        self.env.close()


class HostDraws(TorchFunctionMode):
    """Takes every random number from one generator on the CPU, since a GPU's gives others."""

    def __init__(self):
        super().__init__()
        self.generator = torch.Generator().manual_seed(0)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if (kwargs := kwargs or {}).get("generator") is None:
            return function(*args, **kwargs)
        kwargs = kwargs | {"generator": self.generator}
        if "device" in kwargs:
            return function(*args, **kwargs | {"device": "cpu"}).to(kwargs["device"])
        return args[0].copy_(function(args[0].cpu(), *args[1:], **kwargs))


def losses(update, buffers):
    history = [update(buffers) for _ in range(COMPARED_UPDATES)]
    return torch.tensor([[metrics[name] for name in LOSSES] for metrics in history], dtype=torch.float64)


def host_drawn_losses(agent, buffers):
    with HostDraws():
        return losses(agent.update, buffers)


def difference(ours, theirs):
    """The largest over the losses, each as a share of its own size, or of 1 if it is smaller."""
    return ((ours - theirs).abs().amax(0) / theirs.abs().amax(0).clamp(min=1)).max().item()


def check_losses(bench):
    host = bench.agent("cpu")
    agents = {precision: bench.agent("cuda", precision) for precision in TOLERANCES}
    for agent in agents.values():
        agent.load_weights(host.state_dict())
    expected = host_drawn_losses(host, bench.buffers())
    print(f"| Precision | Difference from the CPU's losses in {COMPARED_UPDATES} updates | Allowed |\n|---|---|---|")
    passed = True
    for precision, agent in agents.items():
        found = difference(host_drawn_losses(agent, bench.buffers()), expected)
        print(f"| {precision} | {found:.1e} | {TOLERANCES[precision]:.0e} |")
        passed &= found <= TOLERANCES[precision]
    return passed


def seconds(function, repeats=10):
    samples = []
    for _ in range(5):
        torch.cuda.synchronize()
        started = perf_counter()
        for _ in range(repeats):
            function()
        torch.cuda.synchronize()
        samples.append((perf_counter() - started) / repeats)
    return statistics.median(samples)


def product_rate(precision):
    left, right = torch.randn(2, 8192, 8192, device="cuda").to(torch.float32 if precision == "tf32" else torch.bfloat16)
    with tf32() if precision == "tf32" else nullcontext():
        return 2 * 8192**3 / seconds(lambda: left @ right)


def timed(update, buffers):
    started = perf_counter()
    first = losses(update, buffers)
    return first, perf_counter() - started, seconds(lambda: update(buffers))


def check_speed(bench):
    rates = {precision: product_rate(precision) for precision in ("tf32", "bfloat16")}
    with FlopCounterMode(display=False) as counter:
        bench.agent("cuda").update(bench.buffers())
    operations = counter.get_total_flops()
    print(f"{operations / 1e12:.2f} TFLOP an update;", *(f"{name} {x / 1e12:.0f} TFLOP/s" for name, x in rates.items()))
    with tf32():
        plain = Reference(bench.agent("cuda"), list(bench.env.spec.aux_terms.values()))
        expected, _, baseline = timed(plain.update, bench.buffers())
    del plain
    print("| Update | Precision | ms | Times plain | Share of the rate | Losses' difference | First updates, s | GB |")
    print(f"|---|---|---|---|---|---|---|---|\n| plain | tf32 | {1e3 * baseline:.1f} | 1 | | | | |")
    passed = True
    for precision, options in CONTENDERS:
        update = bench.agent("cuda", precision, **options).update
        torch.cuda.reset_peak_memory_stats()
        first, start, taken = timed(update, bench.buffers(on_device=bool(options)))
        del update
        found = difference(first, expected)
        print(
            f"| {', '.join(['rlx', *options])} | {precision} | {1e3 * taken:.1f} | {baseline / taken:.2f} "
            f"| {operations / taken / rates[precision]:.0%} | {found:.1e} | {start:.0f} "
            f"| {torch.cuda.max_memory_allocated() / 1e9:.1f} |"
        )
        passed &= found <= TOLERANCES[precision]
        torch.compiler.reset()
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--recipe", default="bfm_zero_paper", help="the size that is timed")
    parser.add_argument("--only", nargs="+", choices=("tests", "losses", "speed"), default=("tests", "losses", "speed"))
    args = parser.parse_intermixed_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU here")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    passed = {}
    if "tests" in args.only:
        passed["tests"] = not subprocess.call([sys.executable, "-m", "pytest", "-q", "tests/integration/test_cuda.py"])
    # The CPU would take minutes for the published size.
    for name, check, recipe in (("losses", check_losses, "bfm_zero_gpu"), ("speed", check_speed, args.recipe)):
        if name in args.only:
            with closing(Bench(recipe, args.overrides)) as bench:
                passed[name] = check(bench)
    if failed := [name for name, is_good in passed.items() if not is_good]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
