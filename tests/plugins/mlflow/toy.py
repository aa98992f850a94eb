"""A run without torch whose numbers are known: after n updates its score is `slope * n`."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import yaml
from gymnasium import spaces

import rlx

RECIPE = """\
name: toy
device: cpu
env: {type: "toy:Still", num_envs: 1}
agent: {type: "toy:Counter"}
buffers: {replay: {type: "toy:Sink"}}
evaluators: {count: {type: "toy:Reader"}}
train: {env_steps: 40, eval_every: 10, log_every: 10, checkpoint_every: 20}
"""
RLX = [sys.executable, "-m", "rlx"]


class Still(rlx.Env):
    @classmethod
    def plan(cls, settings):
        box = spaces.Box(-1, 1, (1,))
        return rlx.EnvSpec(num_envs=1, observation_space=spaces.Dict(state=box), action_space=box)

    def reset(self):
        return {"state": np.zeros((1, 1), np.float32)}

    def step(self, action):
        obs, no = self.reset(), np.zeros(1, bool)
        return rlx.Step(obs=obs, next_obs=obs, reward=np.zeros(1, np.float32), terminated=no, truncated=no)


class SinkSettings(rlx.Settings):
    gigabytes: int = 0
    """Only claimed."""


class Sink(rlx.Buffer):
    Settings = SinkSettings

    @classmethod
    def plan(cls, settings, env, storage):
        return settings.gigabytes * 10**9

    def __init__(self, settings, env, storage, context):
        pass

    def add(self, obs, decision, step):
        pass


class Idle(rlx.Actor):
    def act(self, obs):
        return rlx.Decision(np.zeros((1, 1), np.float32))


class CounterSettings(rlx.Settings):
    slope: float = 1.0
    note: str = ""
    fails: bool = False
    pauses: tuple[int, ...] = ()
    """Before each of these updates it writes the file `paused-N`, and waits for the file `go-N`."""


class Counter(rlx.Agent):
    Settings = CounterSettings

    @classmethod
    def plan(cls, settings, env):
        return rlx.AgentSpec(buffers={"replay": rlx.Storage(source=Sink, groups=("state",))})

    def __init__(self, settings, env, context):
        self.settings, self.updates = settings, 0
        given = {name: os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "MLFLOW_EXPERIMENT_NAME")}
        Path("given.json").write_text(json.dumps([rlx.usable_cores(), *given.values()]))

    def explorer(self, buffers):
        return Idle()

    def actor(self, num_envs):
        return Idle()

    def updates_due(self, transitions, buffers):
        return 1

    def update(self, buffers):
        if self.settings.fails:
            raise ArithmeticError("told to [fail]")
        self.updates += 1
        with open("updates.log", "a") as log:
            log.write(f"{self.settings.slope} {self.updates} {os.getpid()} {os.getppid()}\n")
        if self.updates in self.settings.pauses:
            Path(f"paused-{self.updates}").touch()
            wait_for(Path(f"go-{self.updates}").exists)
        if Path("slow").exists():
            time.sleep(0.2)
        return {"count": self.updates}

    def state_dict(self):
        return {"updates": self.updates}

    def load_state_dict(self, state):
        self.updates = state["updates"]


class Reader(rlx.Evaluator):
    def __init__(self, settings, make_env, context):
        pass

    def evaluate(self, agent):
        score = agent.settings.slope * agent.updates
        table = [{"item": "=only", "score": score / 3}]
        return rlx.Evaluation(metrics={"score": score}, table=table, files={"a.gif": f"film {score}".encode()})


def recipe_of_this_process():
    """A sweep does its runs without workers, since they could not import this evaluator."""

    class Local(Reader):
        pass

    return yaml.safe_load(RECIPE) | {"evaluators": {"count": {"type": Local}}}


def install(folder):
    """Makes `folder` a project with toy.yaml and its components."""
    shutil.copy(__file__, folder / "toy.py")
    (folder / "toy.yaml").write_text(RECIPE)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return result


@contextmanager
def started(*arguments, prefix=()):
    """The `rlx` program, with both its outputs in `stdout`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen([*prefix, *RLX, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def updates(slope=None):
    """(update, process, parent process) of each update so far."""
    lines = Path("updates.log").read_text().splitlines() if Path("updates.log").exists() else []
    return [tuple(map(int, row[1:])) for row in map(str.split, lines) if slope is None or float(row[0]) == slope]


def wait_at(process, update, runs):
    wait_for(lambda: process.poll() is not None or sum(row[0] == update for row in updates()) >= runs)
    assert process.poll() is None, process.stdout.read()


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())
