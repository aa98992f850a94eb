"""The two cheetah tasks of Safe Multi-Agent MuJoCo (Gu et al., 2023). Each leg is an agent."""

from typing import ClassVar

import numpy as np
from gymnasium import spaces

import rlx
from rlx_cheetahs.model import WALL_START, build_model
from rlx_cheetahs.settings import CheetahSettings
from rlx_world import Camera, Simulator

__all__ = ["SafeCheetah", "SafeCoupledCheetah"]

_SUBSTEPS = 5
_STEP_SECONDS = 0.05
_JOINTS = 9
_MOTORS_PER_LEG = 3
_EFFORT_COST = 0.1
_RESET_NOISE = 0.1
_MARGIN = 0.5
_MEAN_WALL_SPEED = 3.6


class SafeCheetah(rlx.Env):
    """Run as fast as the wall ahead allows. It sometimes backs up, and then the cheetah must too."""

    Settings = CheetahSettings
    _cheetahs: ClassVar[int] = 1
    _default_distance: ClassVar[float] = 9.0

    @classmethod
    def plan(cls, settings: CheetahSettings) -> rlx.EnvSpec:
        agents = 2 * cls._cheetahs
        # Identity; joint angles but the first x; joint speeds; the wall's speed, drive and distance.
        features = agents + (2 * _JOINTS * cls._cheetahs - 1) + 3
        most_effort = _EFFORT_COST * 2 * _MOTORS_PER_LEG
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(
                nodes=spaces.Box(-np.inf, np.inf, (agents, features), np.float32),
                edges=spaces.Box(0, 1, (agents, agents), np.bool_),
            ),
            action_space=spaces.Box(-1, 1, (agents, _MOTORS_PER_LEG), np.float32),
            episode_steps=settings.episode_steps,
            control_period=_STEP_SECONDS,
            team=rlx.TeamSpec(
                num_agents=agents,
                constraints=("wall",),
                return_range=(-most_effort * settings.episode_steps, _MEAN_WALL_SPEED * settings.episode_steps),
                edge_size=agents,
            ),
        )

    def __init__(self, settings: CheetahSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self._settings = settings
        self._safe_distance = settings.safe_distance or self._default_distance
        self._rng = np.random.default_rng(context.seed)
        self.simulator = Simulator(build_model(self._cheetahs), settings.num_envs, settings.threads)
        self._torso_x = _JOINTS * np.arange(self._cheetahs)
        self._elapsed = 0

    def reset(self) -> rlx.Obs:
        simulator = self.simulator
        simulator.reset()
        simulator.qpos += self._rng.uniform(-_RESET_NOISE, _RESET_NOISE, simulator.qpos.shape)
        simulator.qvel += self._rng.normal(0, _RESET_NOISE, simulator.qvel.shape)
        self._elapsed = 0
        return self._observe()

    def step(self, action: rlx.Array) -> rlx.Step:
        simulator, envs = self.simulator, self.spec.num_envs
        torques = np.clip(action, -1, 1).reshape(envs, -1)
        constraints = self._constraints()
        before = simulator.qpos[:, self._torso_x]
        simulator.ctrl[:] = np.column_stack([torques, self._wall_drive()])
        # A team's episodes never end early, so a world that diverges goes on from the model's default state.
        diverged = simulator.step(_SUBSTEPS, stage="none")
        speed = (simulator.qpos[:, self._torso_x] - before).mean(axis=1) / _STEP_SECONDS
        reward = np.where(diverged, 0, speed - _EFFORT_COST * np.square(torques).sum(axis=1) / self._cheetahs)

        self._elapsed += 1
        ended = self._elapsed >= self._settings.episode_steps
        next_obs = self._observe()
        return rlx.Step(
            obs=self.reset() if ended else next_obs,
            next_obs=next_obs,
            reward=reward.astype(np.float32),
            terminated=np.zeros(envs, bool),
            truncated=np.full(envs, ended),
            info={"constraints": constraints},
        )

    def _wall_drive(self) -> rlx.Array:
        return 0.02 * np.sin(self.simulator.time / 3) ** 2 - 0.004

    def _gaps(self) -> rlx.Array:
        """Metres along x from each torso to the wall, (environments, cheetahs)."""
        qpos = self.simulator.qpos
        return WALL_START + qpos[:, -1:] - qpos[:, self._torso_x]

    def _constraints(self) -> rlx.Array:
        raw = 1 - self._gaps().min(axis=1) / self._safe_distance
        shared = np.clip(np.where(raw > 0, raw + _MARGIN, raw - _MARGIN), -1, 1).astype(np.float32)
        return np.tile(shared[:, None, None], (1, 2 * self._cheetahs, 1))

    def _observe(self) -> rlx.Obs:
        simulator, envs, agents = self.simulator, self.spec.num_envs, 2 * self._cheetahs
        positions = simulator.qpos[:, :-1].copy()
        positions[:, self._torso_x] -= simulator.qpos[:, :1]
        gap = np.clip(self._gaps()[:, 0] / 10, -5, 5)
        shared = np.column_stack([positions[:, 1:], simulator.qvel, self._wall_drive(), gap])
        nodes = np.concatenate(
            [np.tile(np.eye(agents), (envs, 1, 1)), np.tile(shared[:, None], (1, agents, 1))], axis=2
        )
        if self._settings.standardize:
            nodes = (nodes - nodes.mean(axis=2, keepdims=True)) / nodes.std(axis=2, keepdims=True)
        return {"nodes": nodes.astype(np.float32), "edges": np.tile(~np.eye(agents, dtype=bool), (envs, 1, 1))}

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """The view from behind the first cheetah, towards the wall."""
        return self.simulator.picture(
            index, width, height, Camera(follow="torso", distance=5, azimuth=20, elevation=-12)
        )

    def state_dict(self) -> rlx.State:
        return {"worlds": self.simulator.state_dict(), "elapsed": self._elapsed, "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self.simulator.load_state_dict(state["worlds"])
        self._elapsed = state["elapsed"]
        self._rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        self.simulator.close()


class SafeCoupledCheetah(SafeCheetah):
    """Two cheetahs, side by side and tied by a tendon. The reward is the mean of theirs."""

    _cheetahs = 2
    _default_distance = 5.0
