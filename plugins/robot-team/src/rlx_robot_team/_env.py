"""Env `robot_team`: the task Target of Def-MARL (Zhang et al., 2025) at the scale of walking robots."""

import math
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from gymnasium import spaces

import rlx
from rlx_protocols import TeamSpec
from rlx_robot_team._layout import draw_layouts
from rlx_robot_team._robots import FALLEN_HEIGHT, Robots
from rlx_robot_team._scene import Scene
from rlx_robot_team._steering import steer
from rlx_robot_team._surrogate import Surrogate, fit_surrogate
from rlx_robot_team._walker import open_walker, run_files
from rlx_robot_team.settings import RobotTeamSettings

# For each step: of a goal as far away as the square is wide, of a goal not reached, and of an action of length 1.
_DISTANCE_COST, _MISS_COST, _EFFORT_COST = 0.02, 0.002, 0.0005
# A node is (x, y, vx, vy, is obstacle, is goal, is robot).
_NODE_SIZE = 7
_WORLD_BYTES = 40_000
_PICTURE_SECONDS = 0.08


class RobotTeam(rlx.Env):
    """An action is a velocity on the floor, which chooses the prompt of the robot's frozen policy.

    Each robot has a world of its own, so nothing collides: distances are taken on a floor that all share.
    """

    Settings = RobotTeamSettings

    @classmethod
    def plan(cls, settings: RobotTeamSettings) -> rlx.EnvSpec:
        draw_layouts(settings, np.random.default_rng(0), 16)  # Refuses a square that is too crowded.
        walker = open_walker(settings)
        agents, nodes = settings.num_agents, 2 * settings.num_agents + settings.num_obstacles
        worlds = settings.measured_robots if settings.stand_in else settings.num_envs * agents
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(
                nodes=spaces.Box(-np.inf, np.inf, (nodes, _NODE_SIZE), np.float32),
                edges=spaces.Box(0, 1, (agents, nodes), np.bool_),
            ),
            action_space=spaces.Box(-1, 1, (agents, 2), np.float32),
            episode_steps=settings.episode_steps,
            control_period=walker.control_steps(settings.step_seconds) * walker.spec.control_period,
            team=TeamSpec(
                num_agents=agents,
                constraints=("robots", "obstacles", "fall"),
                return_range=(-settings.episode_steps * (_DISTANCE_COST + _MISS_COST + _EFFORT_COST), 0.5),
                edge_size=4,
                spatial=True,
                measures=("goals_reached",),
            ),
            memory_bytes=walker.spec.memory_bytes + _WORLD_BYTES * worlds,
        )

    @classmethod
    def files_at(cls, path: str) -> list[Path]:
        return run_files(path)

    def __init__(self, settings: RobotTeamSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self._settings, self._walker = settings, open_walker(settings)
        self._shape = (settings.num_envs, settings.num_agents)
        # The layouts have a stream of their own, so the surrogate model and the physics meet the same starts.
        self._rng, self._opened = np.random.default_rng(context.seed), ExitStack()
        seed, control_steps = int(self._rng.integers(2**31)), self._walker.control_steps(settings.step_seconds)
        self._seconds = control_steps * self._walker.spec.control_period
        if settings.stand_in:
            fit = partial(fit_surrogate, self._walker, settings.measured_robots, settings.episode_steps, control_steps)
            self._robots: Robots | Surrogate = Surrogate(self._walker, fit, seed)
        else:
            env = self._opened.enter_context(closing(self._walker.make_env(seed, math.prod(self._shape))))
            self._robots = Robots(self._walker, env, control_steps)
        own = np.eye(settings.num_agents, dtype=bool)
        to_obstacles = np.full((settings.num_agents, settings.num_obstacles), settings.sensing_radius)
        self._sight = np.hstack([np.where(own, 0, settings.sensing_radius), np.where(own, np.inf, 0), to_obstacles])
        self.reset()

    def reset(self) -> rlx.Obs:
        points = draw_layouts(self._settings, self._rng, self.spec.num_envs)
        return self._begin(points, self._rng.uniform(-np.pi, np.pi, self._shape))

    def place(self, robots: rlx.Array, goals: rlx.Array, obstacles: rlx.Array) -> rlx.Obs:
        """Starts episodes from robots' (x, y, heading) and the others' (x, y), per environment or the same in all."""
        robots, goals = np.broadcast_to(robots, (*self._shape, 3)), np.broadcast_to(goals, (*self._shape, 2))
        obstacles = np.broadcast_to(obstacles, (self.spec.num_envs, self._settings.num_obstacles, 2))
        points = np.concatenate([robots[..., :2], goals, obstacles], axis=1) @ (1, 1j)
        return self._begin(points, robots[..., 2].astype(np.float64))

    def step(self, action: rlx.Array) -> rlx.Step:
        if np.shape(action) != (*self._shape, 2):
            raise rlx.InputError(f"actions must have shape {(*self._shape, 2)}, not {np.shape(action)}")
        if np.isnan(action).any():
            raise rlx.RunError("the team was given an action that is NaN: the policy has diverged")
        settings, wanted = self._settings, np.clip(action, -1, 1) @ (1, 1j)
        walked = self._robots.walk(steer(wanted.ravel(), self._robots.heading, settings.speeds))
        self._last_step = walked, self._marks
        path = walked.position.reshape(-1, *self._shape)
        obs = next_obs = self._observe((path[-1] - path[0]) / self._seconds)

        misses = np.abs(path[-1] - self._marks[:, : settings.num_agents])
        reached = misses <= settings.goal_radius
        cost = _DISTANCE_COST * misses / settings.side + _MISS_COST * ~reached + _EFFORT_COST * np.abs(wanted) ** 2
        constraints = self._constraints(path, walked.height.reshape(path.shape), self._marks).max(axis=0)

        self._elapsed += 1
        if ended := self._elapsed >= settings.episode_steps:
            obs = self.reset()
        return rlx.Step(
            obs=obs,
            next_obs=next_obs,
            reward=-cost.mean(axis=1).astype(np.float32),
            terminated=np.zeros(len(cost), bool),
            truncated=np.full(len(cost), ended),
            info={"constraints": constraints, "measures": reached.mean(axis=1, keepdims=True, dtype=np.float32)},
        )

    def _constraints(self, path: rlx.Array, height: rlx.Array, marks: rlx.Array) -> rlx.Array:
        """Of shape (moments, environments, robots, 3): two overlaps of discs, in metres, and the height's shortfall."""
        settings = self._settings
        between = np.abs(path[..., None] - path[..., None, :]) + np.where(np.eye(settings.num_agents), np.inf, 0)
        to_obstacles = np.abs(path[..., None] - marks[:, None, settings.num_agents :])
        overlaps = (
            (settings.robot_radius + radius - distances).max(axis=-1, initial=-settings.sensing_radius)
            for radius, distances in ((settings.robot_radius, between), (settings.obstacle_radius, to_obstacles))
        )
        return np.stack([*overlaps, FALLEN_HEIGHT - height], axis=-1, dtype=np.float32)

    def _begin(self, points: rlx.Array, heading: rlx.Array) -> rlx.Obs:
        starts, self._marks = np.split(points, [self._settings.num_agents], axis=1)
        self._robots.place(starts.ravel(), heading.ravel())
        self._elapsed = 0
        return self._observe(np.zeros(self._shape, complex))

    def _observe(self, velocity: rlx.Array) -> rlx.Obs:
        """`velocity` is each robot's mean over the last step."""
        agents, robots = self._settings.num_agents, self._robots.position.reshape(self._shape)
        points = np.hstack([robots, self._marks])
        nodes = np.zeros((*points.shape, _NODE_SIZE), np.float32)
        nodes[..., 0], nodes[..., 1] = points.real, points.imag
        nodes[:, :agents, 2], nodes[:, :agents, 3] = velocity.real, velocity.imag
        nodes[:, 2 * agents :, 4] = nodes[:, agents : 2 * agents, 5] = nodes[:, :agents, 6] = 1
        return {"nodes": nodes, "edges": np.abs(robots[..., None] - points[:, None]) < self._sight}

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """One environment's robots in one scene. The disc of a robot that is too near something is red."""
        physics = self._robots.physics.reshape(*self._shape, -1)
        return self._draw(physics[index], self._marks[index], width, height)

    def pictures_of_step(self, index: int = 0, width: int = 480, height: int = 360) -> list[rlx.Array]:
        """Evenly spaced pictures of the step just taken, up to its end. They make a smoother video."""
        walked, marks = self._last_step
        physics = walked.physics
        if physics is None:
            physics = self._walker.standing_at(walked.position.ravel(), walked.heading.ravel())
        physics = physics.reshape(len(walked.position), *self._shape, -1)[:, index]
        count = max(1, round(self._seconds / _PICTURE_SECONDS))
        moments = np.linspace(0, len(physics) - 1, count + 1)[1:].round().astype(int)
        return [self._draw(physics[moment], marks[index], width, height) for moment in moments]

    def _draw(self, physics: rlx.Array, marks: rlx.Array, width: int, height: int) -> rlx.Array:
        path = (physics[:, :2] @ (1, 1j))[None, None]
        unsafe = (self._constraints(path, np.ones(path.shape), marks[None])[0, 0] > 0).any(axis=1)
        return self._scene.picture(physics, marks, unsafe, width, height)

    @cached_property
    def _scene(self) -> Scene:
        if self._walker.model is None:
            raise rlx.InputError("env.run: its env has no MuJoCo model, so the team cannot be drawn")
        return self._opened.enter_context(closing(Scene(self._walker.model, self._walker.standing[2], self._settings)))

    def state_dict(self) -> rlx.State:
        return {
            "stand_in": self._settings.stand_in,
            "robots": self._robots.state_dict(),
            "marks": np.stack([self._marks.real, self._marks.imag]),
            "shape": list(self._shape),
            "elapsed": self._elapsed,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: rlx.State) -> None:
        if state["stand_in"] != self._settings.stand_in:
            raise rlx.InputError("env.stand_in cannot change in a run; start a new one with train.init_from")
        if tuple(state["shape"]) != self._shape or state["marks"].shape[1:] != self._marks.shape:
            raise rlx.InputError("env: the stored state has other numbers of environments, robots or obstacles")
        self._robots.load_state_dict(state["robots"])
        self._marks, self._elapsed = state["marks"][0] + 1j * state["marks"][1], state["elapsed"]
        self._rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        self._opened.close()
