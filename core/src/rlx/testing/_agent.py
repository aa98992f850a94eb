"""The contract of an agent."""

import numbers
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from rlx import Agent, AgentSpec, Decision, EnvSpec
from rlx._training.parts import Observations
from rlx.testing import _capabilities
from rlx.testing._bench import Bench, Choice, Section, choose
from rlx.testing._contract import Contract, Exercise
from rlx.testing._examples.buffer import ExampleBuffer
from rlx.testing._examples.env import ExampleEnv
from rlx.testing._expect import (
    Snapshot,
    Watch,
    expect,
    expect_array,
    expect_numbers,
    expect_same,
    first_difference,
    snapshot,
)

_UPDATES_PER_ROUND = 2
_FEWEST_STEPS = 5
_MOST_STEPS = 2000


class Training(Exercise):
    """The training loop at its barest. A round lasts until the agent has updated, and a step more."""

    def __init__(self, bench: Bench, agent: Choice, env: Section, buffers: Mapping[str, Section], seed: int) -> None:
        self.env = bench.build(choose("env", env))
        self.plan = agent.component.plan(agent.settings, self.env.spec)
        self.agent = bench.build(agent, self.env.spec, seed=seed)
        self.buffers = {}
        for key, storage in self.plan.buffers.items():
            choice = choose("buffer", buffers.get(key, {"type": ExampleBuffer}))
            expect(
                issubclass(choice.component, storage.source),
                f"{choice.name} is no {storage.source.__name__}; name one in the test: buffers = {{{key!r}: {{...}}}}",
            )
            choice.component.plan(choice.settings, self.env.spec, storage)
            self.buffers[key] = bench.build(choice, self.env, storage)
        self.position = _Position()
        self.position.current = self.env.reset()
        self.explorer = self.agent.explorer(self.buffers)
        self.decisions, self.inputs = Watch(), Watch()

    def parts(self) -> dict[str, Any]:
        buffers = {f"buffers.{key}": buffer for key, buffer in self.buffers.items()}
        return {"agent": self.agent, "env": self.env, **buffers, "explorer": self.explorer, "loop": self.position}

    def go_on(self) -> dict[str, Any]:
        decisions: list[Snapshot] = []
        metrics: list[Any] = []
        while len(metrics) < _UPDATES_PER_ROUND or len(decisions) < _FEWEST_STEPS:
            expect(
                len(decisions) < _MOST_STEPS, f"too few updates were due in {_MOST_STEPS} steps; shorten the warm-up"
            )
            self._turn(decisions, metrics)
        self._turn(decisions, metrics)
        return {"decision": decisions, "update": metrics, "state_dict()": self.agent.state_dict()}

    def _turn(self, decisions: list[Snapshot], metrics: list[Any]) -> None:
        obs, spec = self.position.current, self.env.spec
        self.inputs.add("obs", obs)
        decision = self.explorer.act(obs)
        _check_action(decision, spec, "the explorer")
        for storage in self.plan.buffers.values():
            for name, column in storage.extras.items():
                expect(name in decision.extras, f"plan asks to store the extra {name!r}, which the explorer omits")
                expect_array(decision.extras[name], (spec.num_envs, *column.shape), column.dtype, f"the extra {name!r}")
        self.decisions.add(f"decision[{len(decisions)}]", decision)
        decisions.append(snapshot(decision))
        step = self.env.step(decision.action)
        self.inputs.add("step", step)
        for buffer in self.buffers.values():
            if buffer.takes_steps:
                buffer.add(obs, decision, step)
        self.explorer.observe(step)
        self.position.current = step.obs
        self.position.env_steps += spec.num_envs
        due = self.agent.updates_due(self.position.env_steps, self.buffers)
        expect(isinstance(due, numbers.Integral) and int(due) >= 0, f"updates_due gave {due!r}, not a count")
        metrics += [self.agent.update(self.buffers) for _ in range(due)]


class _Position(Observations):
    env_steps = 0

    def state_dict(self) -> dict[str, Any]:
        return {"obs": super().state_dict(), "env_steps": self.env_steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state["obs"])
        self.env_steps = state["env_steps"]


class AgentContract(Contract):
    """Checks an agent over a few updates. Small networks and a short warm-up make it quick."""

    _kind = "agent"

    agent: Section
    """The agent to check."""
    env: Section = MappingProxyType({"type": ExampleEnv})
    """The env to train in."""
    buffers: Mapping[str, Section] = MappingProxyType({})
    """By the keys that the agent asks for. One that is left out is an `ExampleBuffer`."""

    def _start(self, bench: Bench, seed: int = 0) -> Training:
        return Training(bench, self._choice(), self.env, self.buffers, seed)

    def _trained(self, bench: Bench) -> Training:
        training = self._start(bench)
        training.go_on()
        return training

    def _play(self, bench: Bench, agent: Agent, num_envs: int) -> Snapshot:
        env = bench.build(choose("env", self.env, num_envs=num_envs))
        obs, actor, actions = env.reset(), agent.actor(num_envs), []
        for _ in range(_FEWEST_STEPS):
            decision = actor.act(obs)
            _check_action(decision, env.spec, f"actor({num_envs})")
            actions.append(decision.action.copy())
            step = env.step(decision.action)
            actor.observe(step)
            obs = step.obs
        return snapshot(actions, "action")

    def test_plan(self) -> None:
        """It asks only for what the env has."""
        agent, env = self._choice(), choose("env", self.env)
        spec = env.component.plan(env.settings)
        plan = agent.component.plan(agent.settings, spec)
        expect(isinstance(plan, AgentSpec), f"plan gave a {type(plan).__name__}, not an rlx.AgentSpec")
        for key, storage in plan.buffers.items():
            absent = (set(storage.groups) - set(spec.groups)) | (set(storage.info) - set(spec.info))
            expect(not absent, f"buffers.{key} is to keep {sorted(absent)}, which the env lacks; raise rlx.InputError")

    def test_training(self) -> None:
        """Decisions fit the env and the plan; updates come, report finite numbers, and change the agent."""
        with Bench() as bench:
            training = self._start(bench)
            before = snapshot(training.agent.state_dict())
            for metrics in training.go_on()["update"]:
                expect_numbers(metrics, "the metrics of update")
            has_changed = first_difference(before, snapshot(training.agent.state_dict())) is not None
            expect(has_changed, "state_dict is the same after updates: nothing is learned, or it is not saved")

    def test_seeds_differ(self) -> None:
        """The seed is not ignored."""
        differs = first_difference(self._record(seed=0), self._record(seed=1)) is not None
        expect(differs, "two seeds gave the same training; use context.seed")

    def test_arrays_are_not_overwritten(self) -> None:
        """Decisions stay as they were given, and so does what the env returned."""
        with Bench() as bench:
            training = self._trained(bench)
            training.inputs.expect_unchanged("the explorer wrote to an array of the env's")
            training.decisions.expect_unchanged("the explorer later wrote to an array that it had returned")

    def test_actors(self) -> None:
        """An actor serves any number of environments, is deterministic, and leaves training alone."""
        with Bench() as bench:
            training = self._trained(bench)
            self._play(bench, training.agent, 1)
            first, second = self._play(bench, training.agent, 3), self._play(bench, training.agent, 3)
            expect_same(first, second, "two new actors acted differently on the same observations")
            expect_same(self._record(), snapshot(training.go_on()), "using an actor changed the training that followed")

    def test_load_weights(self) -> None:
        """A stored run acts as the agent that was trained."""
        with Bench() as bench:
            trained, opened = self._trained(bench).agent, self._start(bench, seed=1).agent
            opened.load_weights(bench.saved(trained))
            complaint = "after load_weights the agent acts otherwise than the one that was saved"
            expect_same(self._play(bench, trained, 3), self._play(bench, opened, 3), complaint)

    def test_capabilities(self) -> None:
        """If the agent takes prompts, they have the right shapes and its actors heed them."""
        with Bench() as bench:
            training = self._trained(bench)
            if _capabilities.is_a(training.agent, "TakesPrompts"):
                _capabilities.check_prompts(training.agent, bench.build(choose("env", self.env, num_envs=5)).reset())


def _check_action(decision: Decision, spec: EnvSpec, who: str) -> None:
    expect(isinstance(decision, Decision), f"{who} gave a {type(decision).__name__}, not an rlx.Decision")
    expect_array(decision.action, (spec.num_envs, *spec.action_space.shape), None, f"the action of {who}")
    expect((np.abs(decision.action) <= 1).all(), f"the action of {who} leaves [-1, 1]")
