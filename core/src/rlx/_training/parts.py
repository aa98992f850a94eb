"""The built components of a run, and their way into and out of a checkpoint."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rlx._building import Builder, load_state
from rlx._errors import notify
from rlx._kinds.agent import hold_actions
from rlx._kinds.component import Group, State, Stateful
from rlx._kinds.evaluator import AcceptsPriorities
from rlx._planning import Plan
from rlx._storage.checkpoints import Checkpoint
from rlx._training.env_process import EnvProcess
from rlx._training.position import Position


class Observations(Stateful):
    """What the explorer acts on next."""

    current: Mapping[str, Any]

    def state_dict(self) -> State:
        return dict(self.current)

    def load_state_dict(self, state: State) -> None:
        self.current = {group: np.array(values) for group, values in state.items()}


class Parts:
    """Everything that training changes."""

    def __init__(self, plan: Plan, builder: Builder, weights: State | None) -> None:
        self.plan, self.group, recipe = plan, builder.group, plan.recipe
        self._process = None
        if recipe.train.overlap:
            self._process = EnvProcess(recipe.choices["env"], replace(builder.context("env"), group=Group()))
            builder.callback(self._process.close)
        self.env = builder.build("env")
        self.agent = builder.build("agent", plan.env)
        if weights is not None:
            load_state("agent", self.agent.load_weights, weights, "train.init_from")
        self.buffers = {key: builder.build(f"buffers.{key}", self.env, x) for key, x in plan.agent.buffers.items()}
        self.replays = {f"buffers.{key}": buffer for key, buffer in self.buffers.items() if buffer.takes_steps}
        self.evaluators = {key: builder.evaluator(key) for key in recipe.group("evaluator")}
        self.evaluating = {f"evaluators.{key}": evaluator for key, evaluator in self.evaluators.items()}
        """The parts that an evaluation may change, by their keys in the recipe."""
        if recipe.prioritized_by:
            self.evaluating["prioritizer"] = builder.build("prioritizer")
        if self.replays:
            self.observations = Observations()
            self.observations.current = self.env.reset()
            self.explorer = self.agent.explorer(self.buffers)
        # The explorer is made first, because the training loop already repeats its actions.
        hold_actions(self.agent, recipe.train.action_repeat)

    def env_process(self) -> EnvProcess | None:
        """With `train.overlap`. It takes over at the first call, and so starts up during the first evaluation."""
        if self._process and self.env is not self._process:
            self._process.load_state_dict(self.env.state_dict())
            self.env = self._process
        return self._process

    def by_name(self) -> dict[str, Stateful]:
        """In the order in which they are restored."""
        learning = {f"buffers.{key}": buffer for key, buffer in self.buffers.items()} | self.evaluating
        if not self.replays:
            return {"agent": self.agent, **learning}
        collecting = {"explorer": self.explorer, "observations": self.observations}
        return {"agent": self.agent, "env": self.env, **learning, **collecting}

    def restore(self, checkpoint: Checkpoint, position: Position, fresh: Collection[str]) -> None:
        """Loads every part that the checkpoint has, but for those named in `fresh`."""
        for name, part in self.by_name().items():
            if checkpoint.has(name, self.group.rank) and name not in fresh:
                load_state(name, part.load_state_dict, checkpoint.read(name, self.group.rank), checkpoint.folder)
        if position.priorities and "prioritizer" not in self.evaluating:
            self.set_priorities(dict.fromkeys(position.priorities, 1 / len(position.priorities)))
            position.priorities = {}
        if not all(map(checkpoint.has, self.replays)):
            position.updates_owed = position.updates_deferred = 0
            if position.priorities:
                self.set_priorities(position.priorities)
            if self.group.rank == 0:
                notify("the checkpoint has no replay (train.save_replay=false, or a kill), so the run fills it anew")

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        for part in (self.env, *self.buffers.values()):
            if isinstance(part, AcceptsPriorities):
                part.set_priorities(weights)
