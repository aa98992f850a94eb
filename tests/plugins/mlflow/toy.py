"""A run without torch whose numbers are known: after n updates its score is `slope * n`."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces

import rlx

RECIPE = """\
name: toy
env: {type: "toy:Still", num_envs: 1}
agent: {type: "toy:Counter"}
buffers: {replay: {type: "toy:Sink"}}
evaluators: {count: {type: "toy:Reader"}}
train: {env_steps: 40, eval_every: 5, checkpoint_every: 20}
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


class Sink(rlx.Buffer):
    @classmethod
    def plan(cls, settings, env, storage):
        return 0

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
            Path("share.json").write_text(json.dumps([rlx.usable_cores(), os.environ.get("CUDA_VISIBLE_DEVICES")]))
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
        return rlx.Evaluation(metrics={"score": score}, table=[{"item": "only", "score": score}])


def install(folder):
    """Makes `folder` a project with toy.yaml and its components."""
    shutil.copy(__file__, folder / "toy.py")
    (folder / "toy.yaml").write_text(RECIPE)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return result


def command(*arguments, prefix=()):
    return subprocess.run([*prefix, *RLX, *map(str, arguments)], capture_output=True, text=True, timeout=240)


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())
