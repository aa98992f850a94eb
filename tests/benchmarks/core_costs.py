"""What the core costs: start-up time, its share of a run, and the memory that a checkpoint takes.

    python tests/benchmarks/core_costs.py startup
    python tests/benchmarks/core_costs.py overhead [RECIPE [KEY=VALUE ...]]
    python tests/benchmarks/core_costs.py memory

Each exits with 1 if it misses its target. Times mean something only on an idle machine.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rlx

STARTUP_SECONDS = 0.5
OVERHEAD_SHARE = 0.02
SAVE_MEMORY_SHARE = 0.1


def startup():
    def seconds(*arguments):
        started, before = time.perf_counter(), os.times()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])

    commands = {"bare Python": ("-c", ""), "rlx --help": ("-m", "rlx", "--help"), "rlx list": ("-m", "rlx", "list")}
    slowest = 0
    for name, arguments in commands.items():
        wall, cpu = map(statistics.median, zip(*(seconds(*arguments) for _ in range(9)), strict=True))
        print(f"{name:<12} {wall:.2f} s  ({cpu:.2f} s of CPU), median of 9")
        slowest = max(slowest, wall)
    return slowest < STARTUP_SECONDS


def overhead(recipe="bfm_zero", *overrides):
    # The live display costs more than plain lines, so it is drawn even into a pipe.
    os.environ |= {"TTY_COMPATIBLE": "1", "TERM": "xterm"}
    with tempfile.TemporaryDirectory() as folder:
        last = rlx.run(recipe, overrides or ["train.minutes=2"], folder).summary["last"]
    for name, share in last.items():
        if name.startswith("speed/") and name.endswith("_share"):
            print(f"{name:<24} {share:7.2%}")
    return last["speed/overhead_share"] < OVERHEAD_SHARE


def memory():
    """Fills a real replay without learning, and compares the process's peak with and without saving it."""
    steps = 12_000_000
    recipe = {
        "device": "cpu",
        "env": {"type": "tests.plugins.fb.point:Point", "num_envs": 100_000},
        "agent": {"type": "fb", "warmup_steps": 2 * steps},
        "buffers": {"replay": {"type": "trajectories", "capacity": steps}},
        "train": {"env_steps": steps, "checkpoint_every": steps},
    }
    sys.path.append(str(Path(__file__).resolve().parents[2]))
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for save_replay in (False, True):
            run = Path(folder, str(save_replay))
            rlx.run(recipe, {"train.save_replay": save_replay}, run)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
        replay = max(path.stat().st_size for path in run.rglob("buffers.replay.safetensors"))
    print(
        f"replay {replay / 1e6:,.0f} MB; peak {peaks[0] / 1e6:,.0f} MB without saving it, {peaks[1] / 1e6:,.0f} MB with"
    )
    return peaks[1] - peaks[0] < SAVE_MEMORY_SHARE * replay


if __name__ == "__main__":
    benchmarks = {"startup": startup, "overhead": overhead, "memory": memory}
    if sys.argv[1:2] not in [[name] for name in benchmarks]:
        sys.exit(__doc__)
    sys.exit(0 if benchmarks[sys.argv[1]](*sys.argv[2:]) else "The target was missed.")
