"""The six particle tasks of Def-MARL (Zhang et al., 2025), which share their dynamics, cost and constraints."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from gymnasium import spaces

import rlx
from rlx_particles import _layouts
from rlx_particles._layouts import AGENT_RADIUS, Layout
from rlx_particles._pictures import draw_arena
from rlx_particles._placement import distances, nearest_neighbour
from rlx_particles.settings import (
    ConnectSpreadSettings,
    CorridorSettings,
    FormationSettings,
    OpenArenaSettings,
    ParticleSettings,
    TargetSettings,
)
from rlx_protocols import TeamSpec

_STEP_SECONDS = 0.03
_ACCELERATION = 10.0
_GOAL_TOLERANCE = 0.01
_DISTANCE_COST, _MISS_COST, _EFFORT_COST = 0.01, 0.001, 0.0001
_MARGIN = 0.5
# A node is (x, y, vx, vy, is obstacle, is marker, is agent).
_NODE_SIZE = 7


class Particles(rlx.Env):
    """Discs that accelerate in a plane. Nothing collides: touching is a violated constraint."""

    _layout_type: ClassVar[Callable[..., Layout]]

    @classmethod
    def plan(cls, settings: ParticleSettings) -> rlx.EnvSpec:
        layout = cls._layout_type(settings)
        layout.draw(np.random.default_rng(0), 2)  # Refuses an arena that is too crowded.
        agents = layout.num_agents
        nodes = agents + layout.num_markers + layout.num_obstacles
        steps = min(settings.episode_steps, settings.training_steps or settings.episode_steps)
        worst_cost = _DISTANCE_COST * 2**0.5 * layout.side + _MISS_COST + _EFFORT_COST
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(
                nodes=spaces.Box(-1, max(layout.height, 1), (nodes, _NODE_SIZE), np.float32),
                edges=spaces.Box(0, 1, (agents, nodes), np.bool_),
            ),
            action_space=spaces.Box(-1, 1, (agents, 2), np.float32),
            episode_steps=steps,
            control_period=_STEP_SECONDS,
            team=TeamSpec(
                num_agents=agents,
                constraints=("agents", "obstacles", *(("link",) if layout.link_radius else ())),
                return_range=(-steps * worst_cost, 0.5),
                edge_size=4,
                spatial=True,
                measures=("goals_reached",),
            ),
            memory_bytes=20 * settings.num_envs * agents * nodes,
        )

    def __init__(self, settings: ParticleSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self._settings = settings
        self._layout = layout = type(self)._layout_type(settings)
        self._rng = np.random.default_rng(context.seed)
        self._agents = slice(0, layout.num_agents)
        self._markers = slice(layout.num_agents, layout.num_agents + layout.num_markers)
        self._obstacles = slice(self._markers.stop, None)
        self._limits = np.array([[0, 0, -1, -1], [layout.side, layout.height, 1, 1]], np.float32)
        # For each agent and node, the distance below which there is an edge.
        radius = np.inf if settings.full_observation else settings.sensing_radius
        self._sight = sight = np.full(self.spec.groups["edges"].shape, radius, np.float32)
        np.fill_diagonal(sight[:, self._agents], 0)
        sight[:, self._markers] = np.where(np.eye(layout.num_agents), np.inf, 0) if layout.assigned_goals else np.inf
        if layout.obstacles_always_seen:
            sight[:, self._obstacles] = np.inf
        self.reset()

    def reset(self) -> rlx.Obs:
        return self._begin(self._fresh_nodes())

    def place(self, agents: rlx.Array, markers: rlx.Array, obstacles: rlx.Array) -> rlx.Obs:
        """Starts episodes from agents' (x, y, vx, vy) and the others' (x, y), per environment or the same in all."""
        nodes = self._blank_nodes()
        nodes[:, self._agents, :4] = agents
        nodes[:, self._markers, :2] = markers
        nodes[:, self._obstacles, :2] = obstacles
        return self._begin(nodes)

    def step(self, action: rlx.Array) -> rlx.Step:
        action = np.clip(action, -1, 1, dtype=np.float32)
        misses, constraints = self._misses(), self._constraints()
        cost = _DISTANCE_COST * misses + np.float32(_MISS_COST) * (misses > _GOAL_TOLERANCE)
        reward = -(cost + _EFFORT_COST * (action[..., 0] ** 2 + action[..., 1] ** 2)).mean(axis=1)
        reached = (misses <= AGENT_RADIUS).mean(axis=1, keepdims=True, dtype=np.float32)

        nodes = self._nodes.copy()
        moved = nodes[:, self._agents, :4]
        moved += _STEP_SECONDS * np.concatenate([moved[..., 2:], _ACCELERATION * action], axis=2)
        np.clip(moved, *self._limits, out=moved)
        obs = next_obs = self._set_nodes(nodes)

        self._elapsed += 1
        if ended := self._elapsed >= (self.spec.episode_steps or 0):
            starts, continued = self._fresh_nodes(), round(self._settings.continue_share * len(nodes))
            starts[:continued] = nodes[self._rng.integers(len(nodes), size=continued)]
            obs = self._begin(starts)
        return rlx.Step(
            obs=obs,
            next_obs=next_obs,
            reward=reward,
            terminated=np.zeros(len(nodes), bool),
            truncated=np.full(len(nodes), ended),
            info={"constraints": constraints, "measures": reached},
        )

    def _misses(self) -> rlx.Array:
        """Each goal's distance from its own agent or, if it has none, from the nearest."""
        agents = self._points[:, self._agents]
        if self._layout.assigned_goals:
            return np.abs(agents - self._goals)
        return distances(agents, self._goals).min(axis=1)

    def _constraints(self) -> rlx.Array:
        layout = self._layout
        to_agent = nearest_neighbour(self._distances[:, :, self._agents])
        to_obstacle = self._distances[:, :, self._obstacles].min(axis=2, initial=np.inf)
        columns = [2 * AGENT_RADIUS - to_agent, AGENT_RADIUS + layout.obstacle_radius - to_obstacle]
        if layout.link_radius:
            columns.append(np.broadcast_to(to_agent.max(axis=1, keepdims=True) - layout.link_radius, to_agent.shape))
        raw = np.stack(columns, axis=2)
        return np.clip(np.where(raw > 0, raw + _MARGIN, raw - _MARGIN), -1, 1 if layout.link_radius else None)

    def _blank_nodes(self) -> rlx.Array:
        nodes = np.zeros((self.spec.num_envs, *self.spec.groups["nodes"].shape), np.float32)
        nodes[:, self._obstacles, 4] = nodes[:, self._markers, 5] = nodes[:, self._agents, 6] = 1
        return nodes

    def _fresh_nodes(self) -> rlx.Array:
        nodes = self._blank_nodes()
        points = self._layout.draw(self._rng, len(nodes))
        nodes[..., 0], nodes[..., 1] = points.real, points.imag
        return nodes

    def _begin(self, nodes: rlx.Array) -> rlx.Obs:
        self._elapsed = 0
        obs = self._set_nodes(nodes)
        self._goals = self._layout.goals(self._points[:, self._markers]).astype(np.complex64)
        return obs

    def _set_nodes(self, nodes: rlx.Array) -> rlx.Obs:
        """Returns the observation. The distances serve the graph now and the constraints in the next step."""
        self._nodes = nodes
        self._points = nodes[..., 0] + 1j * nodes[..., 1]
        self._distances = distances(self._points[:, self._agents], self._points)
        return {"nodes": nodes, "edges": self._distances < self._sight}

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        """The arena from above. An agent that violates a constraint is red."""
        unsafe = (self._constraints()[index] > 0).any(axis=1)
        return draw_arena(self._layout, self._points[index], unsafe, (width, height))

    def state_dict(self) -> rlx.State:
        return {"nodes": self._nodes, "elapsed": self._elapsed, "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        if state["nodes"].shape != self._nodes.shape:
            raise rlx.InputError("env: the stored state has other numbers of environments, agents or obstacles")
        self._begin(state["nodes"].copy())
        self._elapsed = state["elapsed"]
        self._rng.bit_generator.state = state["rng"]


class Target(Particles):
    """Each agent drives to its own goal."""

    Settings = TargetSettings
    _layout_type = _layouts.TargetLayout


class Spread(Particles):
    """Every goal should have an agent on it."""

    Settings = OpenArenaSettings
    _layout_type = _layouts.SpreadLayout


class Formation(Particles):
    """The team spreads evenly on a circle around a landmark."""

    Settings = FormationSettings
    _layout_type = _layouts.FormationLayout


class Line(Particles):
    """The team spreads evenly between two landmarks."""

    Settings = OpenArenaSettings
    _layout_type = _layouts.LineLayout


class Corridor(Particles):
    """The team reaches its goals through a gap two agents wide."""

    Settings = CorridorSettings
    _layout_type = _layouts.CorridorLayout


class ConnectSpread(Particles):
    """The team reaches its goals around a large obstacle, and leaves no agent alone."""

    Settings = ConnectSpreadSettings
    _layout_type = _layouts.ConnectSpreadLayout
