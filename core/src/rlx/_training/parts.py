"""The built components of a run, and their way into and out of a checkpoint."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from rlx._building import Builder
from rlx._env_process import EnvProcess
from rlx._errors import InputError
from rlx._kinds.agent import Actor
from rlx._kinds.component import Obs, State, Stateful
from rlx._kinds.evaluator import AcceptsPriorities
from rlx._messages import cause
from rlx._planning import Plan
from rlx._repeating import hold_actions
from rlx._storage.checkpoints import Checkpoint


class Observations(Stateful):
    """What the explorer acts on next."""

    def __init__(self) -> None:
        self.current: Obs = {}

    def state_dict(self) -> State:
        return dict(self.current)

    def load_state_dict(self, state: State) -> None:
        self.current = {group: np.array(values) for group, values in state.items()}


class Parts:
    """Everything that training changes."""

    def __init__(self, plan: Plan, builder: Builder, weights: State | None) -> None:
        self.plan = plan
        self._process = builder.env_process() if plan.recipe.train.overlap else None
        self.env = builder.env()
        self._live_env: Stateful = self.env
        self.agent = builder.agent(plan.env)
        if weights is not None:
            load("agent", self.agent.load_weights, weights, "train.init_from")
        self.buffers = {key: builder.buffer(key, self.env, storage) for key, storage in plan.agent.buffers.items()}
        self.replays = {key: buffer for key, buffer in self.buffers.items() if buffer.takes_steps}
        self.evaluators = builder.evaluators()
        self.prioritizer = builder.prioritizer()
        self.observations = Observations()
        self.explorer: Actor | None = None
        if not plan.report.offline:
            self.observations.current = self.env.reset()
            self.explorer = self.agent.explorer(self.buffers)
        # The explorer is made first, because the training loop already repeats its actions.
        hold_actions(self.agent, plan.recipe.train.action_repeat)

    def env_process(self) -> EnvProcess | None:
        """With `train.overlap`. It takes over at the first call, and so is built during the first evaluation."""
        if self._process and self._live_env is self.env:
            self._process.load_state_dict(self.env.state_dict())
            self._live_env = self._process
        return self._process

    def by_name(self) -> dict[str, Stateful]:
        """In the order in which they are restored."""
        parts: dict[str, Stateful] = {"agent": self.agent, "env": self._live_env}
        parts |= {f"buffers.{key}": buffer for key, buffer in self.buffers.items()}
        parts |= self.evaluating()
        if self.explorer is None:
            del parts["env"]
            return parts
        return parts | {"explorer": self.explorer, "observations": self.observations}

    def evaluating(self) -> dict[str, Stateful]:
        """The parts that an evaluation may change."""
        parts: dict[str, Stateful] = {f"evaluators.{key}": evaluator for key, evaluator in self.evaluators.items()}
        return parts | ({"prioritizer": self.prioritizer} if self.prioritizer else {})

    def states(self, with_replay: bool) -> dict[str, Callable[[], State]]:
        """What a checkpoint holds. Each state is made only when its turn comes to be written."""
        unsaved = () if with_replay else [f"buffers.{key}" for key in self.replays]
        return {name: part.state_dict for name, part in self.by_name().items() if name not in unsaved}

    def restore(self, checkpoint: Checkpoint, rank: int, fresh: Collection[str]) -> None:
        """Loads every part that the checkpoint has, but for those named in `fresh`."""
        for name, part in self.by_name().items():
            if checkpoint.has(name, rank) and name not in fresh:
                load(name, part.load_state_dict, checkpoint.read(name, rank), str(checkpoint.folder))

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        for part in (self._live_env, *self.buffers.values()):
            if isinstance(part, AcceptsPriorities):
                part.set_priorities(weights)


def load(name: str, loader: Callable[[State], None], state: State, source: str) -> None:
    """Loads a stored state, which may have been made with other settings."""
    try:
        loader(state)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{source}: the stored state of {name} does not fit the recipe ({cause(error)})") from error
