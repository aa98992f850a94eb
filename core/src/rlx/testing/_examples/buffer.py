"""A buffer: the latest transitions, sampled uniformly."""

import math

import numpy as np
from pydantic import PositiveInt

import rlx


class ExampleBufferSettings(rlx.Settings):
    """A ring of transitions."""

    capacity: PositiveInt = 100_000
    """Transitions kept. The oldest are overwritten."""


class ExampleBuffer(rlx.Buffer):
    """`__len__` and `sample` make it an `rlx.TransitionSource`."""

    Settings = ExampleBufferSettings

    @classmethod
    def plan(cls, settings: ExampleBufferSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        if settings.capacity < env.num_envs:
            raise rlx.InputError(f"capacity must be at least {env.num_envs}, to hold a step of every environment")
        columns = _columns(env, storage).values()
        return settings.capacity * sum(math.prod(column.shape) * np.dtype(column.dtype).itemsize for column in columns)

    def __init__(
        self, settings: ExampleBufferSettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context
    ) -> None:
        self.capacity = settings.capacity
        self.added = 0
        self.rng = np.random.default_rng(context.seed)
        self.arrays = {
            key: np.zeros((self.capacity, *column.shape), column.dtype)
            for key, column in _columns(env.spec, storage).items()
        }

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
        # `step.next_obs` is what the action led to; `step.obs` may already belong to the next episode.
        given = vars(step) | vars(decision) | {"obs": obs}
        rows = (self.added + np.arange(len(step.reward))) % self.capacity
        for key, array in self.arrays.items():
            field, _, name = key.partition("/")
            array[rows] = given[field][name] if name else given[field]
        self.added += len(rows)

    def sample(self, rows: int) -> rlx.Batch:
        chosen = self.rng.integers(len(self), size=rows)
        drawn = {key: array[chosen] for key, array in self.arrays.items()}

        def named(prefix: str) -> dict[str, rlx.Array]:
            return {key.removeprefix(prefix): array for key, array in drawn.items() if key.startswith(prefix)}

        return rlx.Batch(
            obs=named("obs/"),
            next_obs=named("next_obs/"),
            info=named("info/"),
            extras=named("extras/"),
            **{key: array for key, array in drawn.items() if "/" not in key},
        )

    def state_dict(self) -> rlx.State:
        filled = {key: array[: len(self)] for key, array in self.arrays.items()}
        return {"arrays": filled, "added": self.added, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self.added = state["added"]
        for key, array in self.arrays.items():
            array[: len(self)] = state["arrays"][key]
        self.rng.bit_generator.state = state["rng"]


def _columns(env: rlx.EnvSpec, storage: rlx.Storage) -> dict[str, rlx.Column]:
    """What the agent wants kept, by its place in a batch."""
    return {
        "action": rlx.Column(env.action_space.shape),
        "reward": rlx.Column(),
        "terminated": rlx.Column(dtype="bool"),
        "truncated": rlx.Column(dtype="bool"),
        **{f"{field}/{name}": env.groups[name] for field in ("obs", "next_obs") for name in storage.groups},
        **{f"info/{name}": env.info[name] for name in storage.info},
        **{f"extras/{name}": column for name, column in storage.extras.items()},
    }
