"""The contract of an evaluator."""

import numbers
from pathlib import PurePath
from types import MappingProxyType
from typing import Any

from rlx import Env, Evaluation, EvaluatorSpec
from rlx.testing._bench import Bench, Choice, Section, choose
from rlx.testing._contract import Contract, Exercise
from rlx.testing._examples.agent import ExampleAgent
from rlx.testing._examples.env import ExampleEnv
from rlx.testing._expect import expect, expect_numbers, expect_same, snapshot


class Evaluating(Exercise):
    """An evaluator with an untrained agent, and a count of its envs that are open."""

    def __init__(self, bench: Bench, evaluator: Choice, env: Section, agent: Section, seed: int) -> None:
        self._bench, self._env = bench, env
        self.open_envs: set[int] = set()
        env_choice, agent_choice = choose("env", env), choose("agent", agent)
        spec = env_choice.component.plan(env_choice.settings)
        self.plan = evaluator.component.plan(evaluator.settings, spec, env_choice.component, agent_choice.component)
        agent_choice.component.plan(agent_choice.settings, spec)
        self.agent = bench.build(agent_choice, spec)
        self.agent_before = snapshot(self.agent.state_dict())
        self.evaluator = bench.build(evaluator, self._make_env, seed=seed)

    def _make_env(self, seed: int, **settings: Any) -> Env:
        env = self._bench.build(choose("env", self._env, **settings), seed=seed)
        close = env.close

        def close_and_count() -> None:
            self.open_envs.discard(id(env))
            close()

        env.close = close_and_count
        self.open_envs.add(id(env))
        return env

    def parts(self) -> dict[str, Any]:
        return {"evaluator": self.evaluator}

    def go_on(self) -> Any:
        return self.evaluator.evaluate(self.agent)


class EvaluatorContract(Contract):
    """Checks an evaluator on an untrained agent. A few short episodes make it quick."""

    _kind = "evaluator"

    evaluator: Section
    """The evaluator to check."""
    env: Section = MappingProxyType({"type": ExampleEnv})
    """The env that `make_env` builds."""
    agent: Section = MappingProxyType({"type": ExampleAgent})
    """The agent to score."""

    def _start(self, bench: Bench, seed: int = 0) -> Evaluating:
        return Evaluating(bench, self._choice(), self.env, self.agent, seed)

    def test_evaluation(self) -> None:
        """The result can be logged, and has scores exactly if `plan` says so."""
        with Bench() as bench:
            evaluating = self._start(bench)
            plan, result = evaluating.plan, evaluating.go_on()
        expect(isinstance(plan, EvaluatorSpec), f"plan gave a {type(plan).__name__}, not an rlx.EvaluatorSpec")
        expect(isinstance(result, Evaluation), f"evaluate gave a {type(result).__name__}, not an rlx.Evaluation")
        expect_numbers(result.metrics, "the metrics")
        expect(result.metrics, "the evaluation has no metrics")
        expect_numbers(result.scores, "the scores")
        complaint = f"plan says gives_scores={plan.gives_scores}, but there are {len(result.scores)} scores"
        expect(plan.gives_scores == bool(result.scores), complaint)
        for row in result.table:
            expect("item" in row, f"a row of the table has no column 'item': {row}")
            expect(all(isinstance(cell, str | numbers.Real) for cell in row.values()), f"not text or numbers: {row}")
        for name, content in result.files.items():
            expect(
                PurePath(name).name == name and isinstance(content, bytes), f"{name!r}: files are bytes by plain name"
            )

    def test_agent_is_unchanged(self) -> None:
        """An evaluation leaves no trace in training."""
        with Bench() as bench:
            evaluating = self._start(bench)
            evaluating.go_on()
            complaint = "evaluate changed the agent; act only through agent.actor()"
            expect_same(evaluating.agent_before, snapshot(evaluating.agent.state_dict()), complaint)

    def test_envs_are_closed(self) -> None:
        """It closes the envs that it made, at the latest when it is closed itself."""
        with Bench() as bench:
            evaluating = self._start(bench)
            evaluating.go_on()
            evaluating.evaluator.close()
            expect(not evaluating.open_envs, f"{len(evaluating.open_envs)} env(s) from make_env were never closed")
