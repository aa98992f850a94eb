"""A stored run, opened for reading."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from rlx._building import Builder
from rlx._compatibility import Compatibility
from rlx._errors import InputError, RunError
from rlx._kinds.agent import Agent
from rlx._kinds.component import State
from rlx._kinds.env import Env, EnvSpec
from rlx._kinds.evaluator import Evaluation
from rlx._messages import notify, refuse, suggestion
from rlx._planning import plan_agent, plan_env, plan_evaluators
from rlx._recipes.layers import Draft, Overrides
from rlx._recipes.schema import Recipe
from rlx._recipes.validation import validate
from rlx._registry import Registry
from rlx._repeating import hold_actions
from rlx._storage.checkpoints import Checkpoint
from rlx._storage.folder import RunFolder, write_evaluation
from rlx._training.loop import named_metrics
from rlx._training.parts import load
from rlx._yaml.reading import read_file


class Run:
    """What `rlx.run`, `rlx.resume` and `rlx.load` return. Its constructor is not public.

    `recipe`, `summary`, `history`, `inputs` and `buffer_state` read only files, and so need no plugins and no trust.
    """

    def __init__(self, folder: RunFolder, overrides: Overrides = (), trust_code: bool = False) -> None:
        self._folder = folder
        self._overrides = overrides if isinstance(overrides, Mapping | str) else tuple(overrides)
        self._trust_code = trust_code
        stored = read_file(folder.recipe_file, [])[0]
        self.folder: Path = folder.path
        self.recipe: dict[str, Any] = {key: value for key, value in stored.items() if key != "format"}
        """As in `recipe.yaml`, with any overrides."""
        if self._overrides:
            self.recipe |= {key: section for key, section in self._asked.public.items() if key != "prioritizer"}

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` says now."""
        return self._folder.read_summary()

    @property
    def inputs(self) -> dict[str, dict[str, str]]:
        """For each setting that names files, the SHA-256 of each file that the run was last trained with."""
        record = self._folder.kept_inputs.read()
        return record.files if record else {}

    def history(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`. Each has `step` and some of the metrics."""
        return self._folder.read_metrics()

    @cached_property
    def env_spec(self) -> EnvSpec:
        """What the run's env is like, without building it."""
        return plan_env(self._valid)

    @property
    def checkpoint(self) -> Path:
        """The folder of the checkpoint that `agent` comes from."""
        return self._checkpoint.folder

    @cached_property
    def agent(self) -> Agent:
        """The agent, with the weights of the last whole checkpoint or of the one that was opened."""
        if not self._compatibility.gone:  # The plan asks for all that training needs.
            plan_agent(self._valid, self.env_spec)
        checkpoint = self._checkpoint
        agent = Builder(self._valid).agent(self.env_spec)
        load("agent", agent.load_weights, checkpoint.read("agent"), str(checkpoint.folder))
        hold_actions(agent, self._valid.train.action_repeat)
        return agent

    def make_env(self, seed: int, **settings: Any) -> Env:
        """A new env, which the caller closes. `settings`, such as `num_envs`, replace those of the recipe."""
        return Builder(self._valid).make_env(seed, **settings)

    def evaluate(self, out: str | os.PathLike[str] | None = None) -> dict[str, float]:
        """Runs every evaluator on the agent. The metrics are named as in training: `eval/EVALUATOR/METRIC`.

        With `out`, tables and videos are written to `out/EVALUATOR/`.
        """
        if not self._valid.evaluators:
            raise InputError(f"{self.folder} has no evaluators; add one with evaluators.NAME.type=... (see `rlx list`)")
        mistakes: list[str] = []
        plan_evaluators(self._valid, self.env_spec, mistakes)
        refuse(mistakes)
        self._compatibility.notify_of_evaluators()
        agent = self.agent
        metrics: dict[str, float] = {}
        with Builder(self._valid) as builder:
            for key, evaluator in builder.evaluators().items():
                evaluation = evaluator.evaluate(agent)
                metrics |= named_metrics(key, evaluation)
                if out is not None:
                    _keep(Path(os.path.expanduser(out), key), evaluation)
        return metrics

    def buffer_state(self, key: str) -> State:
        """The stored state of a buffer, on rank 0. Its arrays are read-only views of the file."""
        known = self.recipe.get("buffers") or {}
        if key not in known:
            raise InputError(f"{self.folder} has no buffer {key!r}. {suggestion(key, known)}")
        return self._folder.checkpoint_with(f"buffers.{key}").read(f"buffers.{key}")

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return self._folder.checkpoint_with("agent")

    @cached_property
    def _draft(self) -> Draft:
        return Draft(self._folder.recipe_file, self._overrides, stored=True)

    @cached_property
    def _asked(self) -> Recipe:
        return validate(self._draft, Registry(), trust_code=self._trust_code, for_training=False)

    @cached_property
    def _compatibility(self) -> Compatibility:
        return Compatibility(self._asked, self._folder, self._draft)

    @cached_property
    def _valid(self) -> Recipe:
        return self._compatibility.resolve(for_training=False)


def _keep(folder: Path, evaluation: Evaluation) -> None:
    """A run on a read-only disk can still be scored."""
    try:
        for path in write_evaluation(folder, evaluation):
            notify(f"wrote {path}")
    except RunError as error:
        notify(str(error))
