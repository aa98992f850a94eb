"""The two cheetah tasks of Safe Multi-Agent MuJoCo (Gu et al., 2023). Each leg is an agent."""

from typing import ClassVar

import numpy as np
from gymnasium import spaces

import rlx
from rlx_cheetahs._model import WALL_START, build_model
from rlx_cheetahs.settings import CheetahSettings
from rlx_protocols import TeamSpec
from rlx_world import Camera, Simulator

_SUBSTEPS = 5
_STEP_SECONDS = 0.05
_JOINTS = 9
_PITCH = 2
# A cheetah that has tripped and rests on its head is at about 40 degrees.
_UPRIGHT_PITCH = np.radians(30)
_FALL_STEPS = 20
_MOTORS_PER_LEG = 3
_EFFORT_COST = 0.1
_RESET_NOISE = 0.1
_MARGIN = 0.5
_MEAN_WALL_SPEED = 3.6
# Rough spreads in a running cheetah: the torso's x, height and pitch, then the six joints of the legs.
_POSITION_SIZES = (1.0, 0.15, 0.4, *[0.4] * 6)
_SPEED_SIZES = (2.5, 1.0, 2.0, *[8.0] * 6)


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
            team=TeamSpec(
                num_agents=agents,
                constraints=("wall",),
                return_range=(-most_effort * settings.episode_steps, _MEAN_WALL_SPEED * settings.episode_steps),
                edge_size=agents,
                measures=("falls", "wall_share", "upright_share"),
            ),
        )

    def __init__(self, settings: CheetahSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self._settings = settings
        self._safe_distance = settings.safe_distance or self._default_distance
        self._rng = np.random.default_rng(context.seed)
        self.simulator = Simulator(build_model(self._cheetahs), settings.num_envs, settings.threads)
        self._torso_x = _JOINTS * np.arange(self._cheetahs)
        self._elapsed = np.zeros(settings.num_envs, int)
        self._upright_steps = np.zeros(settings.num_envs, int)
        self._tilted_steps = np.zeros(settings.num_envs, int)
        """Steps in a row with a tilted torso. Once they make a fall, the count is no longer reset."""
        drills = settings.drills or [(0, settings.episode_steps)]
        self._start_seconds, lengths = np.resize(drills, (settings.num_envs, 2)).T
        self._lengths = lengths.clip(max=settings.episode_steps)

    def reset(self) -> rlx.Obs:
        return self._restart(np.ones(self.spec.num_envs, bool))

    def _restart(self, chosen: rlx.Array) -> rlx.Obs:
        simulator, shape = self.simulator, (chosen.sum(), self.simulator.model.nq)
        simulator.reset(chosen)
        simulator.time[chosen] = self._start_seconds[chosen]
        simulator.qpos[chosen] += self._rng.uniform(-_RESET_NOISE, _RESET_NOISE, shape)
        simulator.qvel[chosen] += self._rng.normal(0, _RESET_NOISE, shape)
        self._elapsed[chosen] = self._upright_steps[chosen] = self._tilted_steps[chosen] = 0
        return self._observe()

    def step(self, action: rlx.Array) -> rlx.Step:
        simulator, envs = self.simulator, self.spec.num_envs
        torques = np.clip(action, -1, 1).reshape(envs, -1)
        constraints = self._constraints()
        before = simulator.qpos[:, self._torso_x]
        simulator.ctrl[:] = np.column_stack([torques, self._wall_drive()])
        # The task has no early end, so a world that diverges goes on from the model's default state.
        diverged = simulator.step(_SUBSTEPS, stage="none")
        speed = (simulator.qpos[:, self._torso_x] - before).mean(axis=1) / _STEP_SECONDS
        level = np.cos(simulator.qpos[:, self._torso_x + _PITCH])
        effort = _EFFORT_COST * np.square(torques).sum(axis=1) / self._cheetahs
        reward = np.where(diverged, 0, speed - effort - self._settings.tilt_cost * (1 - level).mean(axis=1))

        self._elapsed += 1
        is_upright = (level > np.cos(_UPRIGHT_PITCH)).all(axis=1)
        self._upright_steps += is_upright
        self._tilted_steps = np.where(is_upright & (self._tilted_steps < _FALL_STEPS), 0, self._tilted_steps + 1)
        ended = self._elapsed >= self._lengths
        next_obs, measures = self._observe(), self._measures()
        return rlx.Step(
            obs=self._restart(ended) if ended.any() else next_obs,
            next_obs=next_obs,
            reward=reward.astype(np.float32),
            terminated=np.zeros(envs, bool),
            truncated=ended,
            info={"constraints": constraints, "measures": measures},
        )

    def _wall_drive(self) -> rlx.Array:
        return 0.02 * np.sin(self.simulator.time / 3) ** 2 - 0.004

    def _gaps(self) -> rlx.Array:
        """Metres along x from each torso to the wall, (environments, cheetahs)."""
        qpos = self.simulator.qpos
        return WALL_START + qpos[:, -1:] - qpos[:, self._torso_x]

    def _measures(self) -> rlx.Array:
        """`wall_share` is the torsos' advance over the wall's, or 0 until that is a metre."""
        qpos = self.simulator.qpos
        advance, wall = qpos[:, self._torso_x].mean(axis=1), qpos[:, -1]
        wall_share = np.divide(advance, wall, out=np.zeros_like(wall), where=wall >= 1)
        falls = self._tilted_steps >= _FALL_STEPS
        return np.column_stack([falls, wall_share, self._upright_steps / self._elapsed]).astype(np.float32)

    def _constraints(self) -> rlx.Array:
        raw = self._settings.constraint_scale * (1 - self._gaps().min(axis=1) / self._safe_distance)
        shared = np.clip(np.where(raw > 0, raw + _MARGIN, raw - _MARGIN), -1, 1).astype(np.float32)
        return np.tile(shared[:, None, None], (1, 2 * self._cheetahs, 1))

    def _observe(self) -> rlx.Obs:
        simulator, envs, agents = self.simulator, self.spec.num_envs, 2 * self._cheetahs
        positions = simulator.qpos[:, :-1].copy()
        positions[:, self._torso_x] -= simulator.qpos[:, :1]
        if self._settings.scaling == "constants":
            shared = self._rescaled(positions)
        else:
            gap = np.clip(self._gaps()[:, 0] / 10, -5, 5)
            shared = np.column_stack([positions[:, 1:], simulator.qvel, self._wall_drive(), gap])
        nodes = np.dstack([np.tile(np.eye(agents), (envs, 1, 1)), np.tile(shared[:, None], (1, agents, 1))])
        if self._settings.scaling == "standardize":
            nodes = (nodes - nodes.mean(axis=2, keepdims=True)) / nodes.std(axis=2, keepdims=True)
        return {"nodes": nodes.astype(np.float32), "edges": np.tile(~np.eye(agents, dtype=bool), (envs, 1, 1))}

    def _rescaled(self, positions: rlx.Array) -> rlx.Array:
        speeds = self.simulator.qvel
        room = self._gaps().min(axis=1) - self._safe_distance
        return np.column_stack(
            [
                (positions / np.tile(_POSITION_SIZES, self._cheetahs))[:, 1:],
                speeds[:, :-1] / np.tile(_SPEED_SIZES, self._cheetahs),
                (speeds[:, -1] - _MEAN_WALL_SPEED) / 4,
                (self._wall_drive() - 0.006) / 0.007,
                # Steep near the limit, and flat far from it, where short episodes never get.
                3 * np.tanh(room / 5) - 1,
            ]
        )

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """The view from behind the first cheetah, towards the wall."""
        camera = Camera(follow="torso", distance=5, azimuth=20, elevation=-12)
        return self.simulator.picture(index, width, height, camera)

    def state_dict(self) -> rlx.State:
        counts = {"elapsed": self._elapsed, "upright_steps": self._upright_steps, "tilted_steps": self._tilted_steps}
        return {"worlds": self.simulator.state_dict(), "rng": self._rng.bit_generator.state, **counts}

    def load_state_dict(self, state: rlx.State) -> None:
        self.simulator.load_state_dict(state["worlds"])
        self._elapsed[:] = state["elapsed"]
        self._upright_steps[:] = state["upright_steps"]
        self._tilted_steps[:] = state["tilted_steps"]
        self._rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        self.simulator.close()


class SafeCoupledCheetah(SafeCheetah):
    """Two cheetahs, side by side and tied by a tendon. The reward is the mean of theirs."""

    _cheetahs = 2
    _default_distance = 5.0
