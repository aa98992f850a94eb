"""Times the batched world beside Gymnasium, EnvPool and bare `mujoco.batch`, and prints Markdown tables.

A round resets every world and takes a fixed number of steps with uniform random actions, so every contender and every
size covers the same part of an episode. Contenders take turns round by round, and figures are medians over rounds.
"""

import argparse
import json
import platform
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil

STEPS = {"cartpole": 200, "half_cheetah": 40, "humanoid": 25, "g1": 16, "g1_task": 16}
TITLES = {
    "world": "World",
    "limit": "bare mujoco.batch",
    "face": "World as VectorEnv",
    "envpool": "EnvPool",
    "sync": "Gymnasium sync",
    "async": "Gymnasium async",
}
MOST_PROCESSES = 64
TARGET_WORLDS = 256
# Task, the contenders of which the fastest counts, and the least ratio of our rate to theirs.
TARGETS = [
    ("half_cheetah", ["limit"], 0.85),
    ("humanoid", ["limit"], 0.85),
    ("g1_task", ["limit"], 0.75),
    ("half_cheetah", ["envpool"], 1),
    ("humanoid", ["envpool"], 1),
    ("cartpole", ["sync", "async"], 10),
    ("half_cheetah", ["sync", "async"], 2),
    ("humanoid", ["sync", "async"], 2),
    ("g1", ["sync", "async"], 2),
]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    runnable = [name for name in TITLES if name != "limit"]
    parser.add_argument("--tasks", nargs="+", choices=STEPS, default=list(STEPS), help="g1_task is the env g1")
    parser.add_argument("--worlds", nargs="+", type=int, default=[16, 256, 1024, 4096], help="the sizes to run")
    parser.add_argument("--contenders", nargs="+", choices=runnable, default=runnable, help="world brings the limit")
    parser.add_argument("--rounds", type=int, default=5, help="at up to 256 worlds; fewer in proportion above")
    parser.add_argument("--threads", type=int, default=usable_cores(), help="for the world, the limit and EnvPool")
    parser.add_argument("--peer-worlds", type=int, default=256, help="the largest size for all but World and the limit")
    parser.add_argument("--envpool-python", default=sys.executable, help="a Python that has envpool and psutil")
    parser.add_argument("--cpu-time", action="store_true", help="for tuning on a busy machine; leaves async out")
    return parser.parse_args()


def usable_cores():
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()


def entrants(arguments, task, worlds):
    names = set(arguments.contenders)
    if task == "g1_task" or worlds > arguments.peer_worlds:
        names &= {"world"}
    if task not in ("half_cheetah", "humanoid"):
        names.discard("envpool")
    if arguments.cpu_time:
        names.discard("async")
    return [name for name in TITLES if name in names]


def measure(arguments, task, worlds):
    """Each contender's seconds per world step in every round, and its bytes per world."""
    seconds, memory, sizes, processes = {}, {}, {}, {}
    with ExitStack() as stack:
        for name in entrants(arguments, task, worlds):
            count = min(worlds, MOST_PROCESSES) if name == "async" else worlds
            job = {"contender": name, "task": task, "worlds": count, "steps": STEPS[task]}
            job |= {"threads": arguments.threads, "cpu_time": arguments.cpu_time}
            python = arguments.envpool_python if name == "envpool" else sys.executable
            command = [python, Path(__file__).with_name("world_contenders.py"), json.dumps(job)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            processes[name] = stack.enter_context(process), count
            stack.callback(process.stdin.close)
        for name, (process, count) in processes.items():
            ready = read(process, name)
            memory |= {key: used / count for key, used in ready["bytes"].items()}
            sizes[name] = ready["observation_size"]
        if len(set(sizes.values())) > 1:
            sys.exit(f"{task}: the observations differ in size: {sizes}")
        for _ in range(max(1, arguments.rounds * TARGET_WORLDS // max(worlds, TARGET_WORLDS))):
            for name, (process, _) in processes.items():
                print(file=process.stdin, flush=True)
                for key, value in read(process, name).items():
                    seconds.setdefault(key, []).append(value)
    return seconds, memory


def read(process, name):
    return json.loads(process.stdout.readline() or sys.exit(f"the contender {name} failed"))


def print_table(heading, rows):
    print()
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(str, row))} |")


def report(results):
    rows = []
    for (task, worlds), (seconds, memory) in results.items():
        cells = {name: f"{1e6 * median(times):.2f} ({memory[name] / 1e3:,.1f})" for name, times in seconds.items()}
        rows.append([task, worlds, *(cells.get(name, "") for name in TITLES)])
    print("\nMicroseconds per world step (kB per world):")
    print_table(["Task", "Worlds", *TITLES.values()], rows)

    rows = []
    for task, peers, least in TARGETS:
        seconds, _ = results.get((task, TARGET_WORLDS), ({}, {}))
        if "world" in seconds and (present := [name for name in peers if name in seconds]):
            peer = min(present, key=lambda name: median(seconds[name]))
            ratios = [theirs / ours for ours, theirs in zip(seconds["world"], seconds[peer], strict=True)]
            spread = f"{median(ratios):.3g} ({min(ratios):.3g} to {max(ratios):.3g})"
            ceiling = median(theirs / bare for bare, theirs in zip(seconds["limit"], seconds[peer], strict=True))
            met = "yes" if median(ratios) >= least else "no"
            rows.append([task, TITLES[peer], spread, least, met, f"{ceiling:.2f}"])
    print(f"\nThe World's rate over another's at {TARGET_WORLDS} worlds:")
    print_table(["Task", "Against", "Median (range)", "Target", "Met", "The same for bare mujoco.batch"], rows)

    rows = []
    for (task, worlds), (seconds, memory) in results.items():
        if worlds > TARGET_WORLDS and "world" in seconds and (base := results.get((task, TARGET_WORLDS))):
            slowdown = median(seconds["world"]) / median(base[0]["world"])
            growth = (memory["world"] * worlds - base[1]["world"] * TARGET_WORLDS) / (worlds - TARGET_WORLDS)
            rows.append([task, worlds, f"{slowdown:.2f}", f"{growth / 1e3:.1f}"])
    print(f"\nThe World beyond {TARGET_WORLDS} worlds:")
    print_table(["Task", "Worlds", f"Time per world step over that at {TARGET_WORLDS}", "kB per added world"], rows)


def main():
    arguments, start = parse_arguments(), time.perf_counter()
    versions = [f"{name} {version(name)}" for name in ("mujoco", "gymnasium")]
    if "envpool" in arguments.contenders:
        script = "from importlib.metadata import version; print(version('envpool'))"
        found = subprocess.run([arguments.envpool_python, "-c", script], capture_output=True, text=True).stdout.strip()
        versions.append(f"envpool {found or 'not installed'}")
        if not found:
            arguments.contenders.remove("envpool")
    results = {}
    for task in arguments.tasks:
        for worlds in arguments.worlds:
            print(f"{time.perf_counter() - start:4.0f} s: {task}, {worlds} worlds", file=sys.stderr)
            results[task, worlds] = measure(arguments, task, worlds)
    clock = "CPU time" if arguments.cpu_time else "wall time"
    print(f"{platform.machine()}, {usable_cores()} cores, {arguments.threads} threads, {clock}; {', '.join(versions)}.")
    report(results)


if __name__ == "__main__":
    main()
