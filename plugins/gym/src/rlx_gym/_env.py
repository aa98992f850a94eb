"""Any Gymnasium env as an rlx env."""

import logging
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np

import rlx
from rlx_gym._spaces import Actions, Observations
from rlx_gym.settings import GymnasiumSettings

_log = logging.getLogger("rlx_gym")


class GymnasiumEnv(rlx.Env):
    """Copies of a registered env, stepped in turn.

    Gymnasium has no way to read an env's state, short of pickling it. So every episode gets a seed of its own, the
    saved state is that seed and the actions since, and loading plays them again.
    """

    Settings = GymnasiumSettings

    @classmethod
    def plan(cls, settings: GymnasiumSettings) -> rlx.EnvSpec:
        with closing(_make(settings)) as env:
            return _describe(settings, env)[0]

    def __init__(self, settings: GymnasiumSettings, context: rlx.Context) -> None:
        self._id = settings.id
        self._envs = [_make(settings) for _ in range(settings.num_envs)]
        self.spec, self._observations, self._actions = _describe(settings, self._envs[0])
        self._random = np.random.default_rng(context.seed)
        self._seeds = np.zeros(settings.num_envs, np.int64)
        self._played = [bytearray() for _ in self._envs]
        self._obs: dict[str, rlx.Array] = {}

    @property
    def unwrapped(self) -> gymnasium.Env[Any, Any]:
        """The first copy, in which `rlx play` looks for a MuJoCo model."""
        return self._envs[0].unwrapped

    def reset(self) -> rlx.Obs:
        self._obs = self._observations.stack([self._restart(index) for index in range(len(self._envs))])
        return self._obs

    def step(self, action: rlx.Array) -> rlx.Step:
        action, expected = np.asarray(action, np.float32), (len(self._envs), *self.spec.action_space.shape)
        if action.shape != expected or not np.isfinite(action).all():
            raise rlx.InputError(f"actions must be finite and have shape {expected}; these have shape {action.shape}")
        results = [env.step(each) for env, each in zip(self._envs, self._actions.rescale(action), strict=True)]
        for played, each in zip(self._played, action, strict=True):
            played += each.tobytes()
        observations, rewards, terminations, truncations, _ = zip(*results, strict=True)
        obs = next_obs = self._observations.stack(observations)
        reward = np.array(rewards, np.float32).reshape(len(results))
        terminated, truncated = (np.array(flags, bool).reshape(len(results)) for flags in (terminations, truncations))
        if not all(np.isfinite(values).all() for values in (reward, *next_obs.values())):
            raise rlx.RunError(f"{self._id} gave an observation or a reward that is not finite")
        if (ended := np.flatnonzero(terminated | truncated)).size:
            obs = {name: values.copy() for name, values in next_obs.items()}
            for name, values in self._observations.stack([self._restart(index) for index in ended.tolist()]).items():
                obs[name][ended] = values
        self._obs = obs
        return rlx.Step(obs=obs, next_obs=next_obs, reward=reward, terminated=terminated, truncated=truncated)

    def state_dict(self) -> rlx.State:
        width = self.spec.action_space.shape[0]
        return {
            "random": self._random.bit_generator.state,
            "seeds": self._seeds,
            "lengths": np.array([len(played) // (4 * width) for played in self._played]),
            "actions": np.frombuffer(b"".join(self._played), np.float32).reshape(-1, width),
            "obs": self._obs,
        }

    def load_state_dict(self, state: rlx.State) -> None:
        if len(state["seeds"]) != len(self._envs):
            raise rlx.InputError(f"the saved state has {len(state['seeds'])} envs, and num_envs is {len(self._envs)}")
        self._random.bit_generator.state = state["random"]
        self._seeds[:] = state["seeds"]
        self._obs = {}
        if not state["obs"]:
            return
        episodes = np.split(np.asarray(state["actions"], np.float32), np.cumsum(state["lengths"])[:-1])
        self._obs = self._observations.stack([self._replay(index, actions) for index, actions in enumerate(episodes)])
        if not all(np.array_equal(values, state["obs"][name]) for name, values in self._obs.items()):
            _log.warning(
                "%s did not repeat its episodes from their seeds and actions, so the run goes on from other states "
                "than those in which it stopped",
                self._id,
            )

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _restart(self, index: int) -> Any:
        self._seeds[index] = self._random.integers(2**31)
        return self._replay(index, np.zeros((0, *self.spec.action_space.shape), np.float32))

    def _replay(self, index: int, actions: rlx.Array) -> Any:
        env = self._envs[index]
        self._played[index] = bytearray(actions.tobytes())
        observation, _ = env.reset(seed=int(self._seeds[index]))
        for action in self._actions.rescale(actions):
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:  # Only an env that does not repeat itself gets here.
                return self._restart(index)
        return observation


def _make(settings: GymnasiumSettings) -> gymnasium.Env[Any, Any]:
    options: dict[str, Any] = {"disable_env_checker": True, **settings.kwargs}
    if settings.episode_steps:
        options["max_episode_steps"] = settings.episode_steps
    try:
        return gymnasium.make(settings.id, **options)
    except Exception as error:  # The env's own constructor may raise anything.
        raise rlx.InputError(f"id: Gymnasium cannot make {settings.id!r}: {' '.join(str(error).split())}") from error


def _describe(settings: GymnasiumSettings, env: gymnasium.Env[Any, Any]) -> tuple[rlx.EnvSpec, Observations, Actions]:
    observations = Observations(env.observation_space, settings.id)
    actions = Actions(env.action_space, settings.unbounded_action_scale, settings.id)
    limit = env.spec.max_episode_steps if env.spec else None
    period = getattr(env.unwrapped, "dt", None)
    notices = []
    if actions.unbounded:
        width = f"{2 * settings.unbounded_action_scale:g}"
        notices.append(f"{settings.id} has unbounded actions; they get a range {width} wide (unbounded_action_scale).")
    if limit is None:
        notices.append(
            f"{settings.id} declares no time limit. A checkpoint holds every action of the current episodes, "
            "so set episode_steps if they may never end."
        )
    spec = rlx.EnvSpec(
        num_envs=settings.num_envs,
        observation_space=observations.space,
        action_space=actions.space,
        episode_steps=limit,
        control_period=float(period) if isinstance(period, float | np.floating) else None,
        notices=tuple(notices),
    )
    return spec, observations, actions
