"""The buffer of on-policy agents: one rollout of every environment, handed over whole."""

from collections.abc import Mapping

import numpy as np

import rlx

__all__ = ["Episodes", "EpisodesSettings"]


class EpisodesSettings(rlx.Settings):
    """There is nothing to set: the agent says how long a rollout is."""


def _columns(env: rlx.EnvSpec, storage: rlx.Storage) -> dict[str, rlx.Column]:
    columns = {
        "action": rlx.Column(env.action_space.shape),
        "reward": rlx.Column(),
        "terminated": rlx.Column(dtype="bool"),
        "truncated": rlx.Column(dtype="bool"),
    }
    for part, names, offered in (
        ("obs", storage.groups, env.groups),
        ("next_obs", storage.groups, env.groups),
        ("info", storage.info, env.info),
        ("extras", storage.extras, storage.extras),
    ):
        for name in names:
            if name not in offered:
                raise rlx.InputError(f"the agent wants {name!r} stored from {part}, but the env has {sorted(offered)}")
            columns[f"{part}.{name}"] = offered[name]
    return columns


class Episodes(rlx.Buffer):
    """Holds `Storage.window` consecutive steps of every environment, which may span resets."""

    Settings = EpisodesSettings

    @classmethod
    def plan(cls, settings: EpisodesSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        columns = _columns(env, storage).values()
        row_bytes = sum(int(np.prod(column.shape)) * np.dtype(column.dtype).itemsize for column in columns)
        # The agent still holds one rollout when room is made for the next.
        return 2 * env.num_envs * storage.window * row_bytes

    def __init__(self, settings: EpisodesSettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        self._columns = _columns(env.spec, storage)
        self._capacity = storage.window
        self._num_envs = env.spec.num_envs
        self._start_rollout()

    def _start_rollout(self) -> None:
        self._filled = 0
        # Time leads, so that a step is one contiguous write.
        self._arrays = {
            key: np.empty((self._capacity, self._num_envs, *column.shape), column.dtype)
            for key, column in self._columns.items()
        }

    def add(self, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
        if self.is_full():
            raise rlx.RunError(f"the agent did not take its rollout of {self._capacity} steps before the next step")
        plain = {
            "action": decision.action,
            "reward": step.reward,
            "terminated": step.terminated,
            "truncated": step.truncated,
        }
        parts = {"obs": obs, "next_obs": step.next_obs, "info": step.info, "extras": decision.extras}
        for key, array in self._arrays.items():
            part, _, name = key.partition(".")
            array[self._filled] = parts[part][name] if name else plain[part]
        self._filled += 1

    def is_full(self) -> bool:
        return self._filled == self._capacity

    def take(self) -> rlx.Batch:
        """Hands over the steps stored so far, with leading axes (environments, steps), and empties the buffer."""
        arrays = {key: array[: self._filled].swapaxes(0, 1) for key, array in self._arrays.items()}
        self._start_rollout()

        def part(prefix: str) -> Mapping[str, rlx.Array]:
            return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

        return rlx.Batch(
            obs=part("obs."),
            action=arrays["action"],
            reward=arrays["reward"],
            next_obs=part("next_obs."),
            terminated=arrays["terminated"],
            truncated=arrays["truncated"],
            info=part("info."),
            extras=part("extras."),
        )

    def state_dict(self) -> rlx.State:
        return {key: array[: self._filled] for key, array in self._arrays.items()}

    def load_state_dict(self, state: rlx.State) -> None:
        filled = len(state["reward"])
        for key, array in self._arrays.items():
            if key not in state or state[key].shape != array[:filled].shape:
                raise rlx.InputError(f"the stored rollout does not fit the recipe: its {key} has another shape")
        self._filled = filled
        for key, array in self._arrays.items():
            array[:filled] = state[key]
