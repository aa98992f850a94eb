"""What sets the six tasks apart: where things start, and where the goals are. Points are complex numbers."""

from abc import ABC, abstractmethod

import numpy as np

import rlx
from rlx_particles._placement import distances, nearest_neighbour, place_clear_of, scatter, uniform
from rlx_particles.settings import (
    ConnectSpreadSettings,
    CorridorSettings,
    FormationSettings,
    OpenArenaSettings,
    ParticleSettings,
    TargetSettings,
)

AGENT_RADIUS = 0.05


class Layout(ABC):
    """The geometry of a task. Markers are the goals or landmarks that agents see."""

    assigned_goals = False
    """Whether goal i belongs to agent i, which sees no other."""
    obstacles_always_seen = False
    link_radius: float | None = None
    advice = "change env.num_agents or env.side"
    num_obstacles: int
    obstacle_radius: float

    def __init__(self, settings: ParticleSettings) -> None:
        self.num_agents = self.num_markers = settings.num_agents
        self.side = self.height = settings.side

    @abstractmethod
    def attempt(self, rng: np.random.Generator, envs: int) -> rlx.Array:
        """Agents, markers and obstacles, of shape (envs, nodes). A row with a NaN is drawn again."""

    def goals(self, markers: rlx.Array) -> rlx.Array:
        """One goal per agent, of shape (envs, agents)."""
        return markers

    def draw(self, rng: np.random.Generator, envs: int) -> rlx.Array:
        points = np.full((envs, self.num_agents + self.num_markers + self.num_obstacles), np.nan, complex)
        for _ in range(100):
            failed = np.isnan(points).any(axis=1)
            points[failed] = self.attempt(rng, int(failed.sum()))
            if not np.isnan(points).any():
                return points
        raise rlx.InputError(
            f"env: found no way to place {self.num_agents} agents, their goals and {self.num_obstacles} obstacles "
            f"in an arena of side {self.side:g}; {self.advice}"
        )


class SpreadLayout(Layout):
    """Agents, goals and small obstacles anywhere in a square."""

    advice = "lower env.num_agents, raise env.side, or set env.keep_density=true"

    def __init__(self, settings: OpenArenaSettings) -> None:
        super().__init__(settings)
        growth = settings.num_agents / 3 if settings.keep_density else 1
        self.side = self.height = settings.side * growth**0.5
        self.num_obstacles = round(settings.num_obstacles * growth)
        self.obstacle_radius = settings.obstacle_radius
        self.corner = complex(self.side, self.side)
        self._goal_clearance = self.obstacle_radius + 2 * AGENT_RADIUS
        if self.num_obstacles > 4096:
            raise rlx.InputError(f"env.keep_density: it makes {self.num_obstacles} obstacles, and the limit is 4096")
        if self.num_obstacles and self.side < 2 * self._goal_clearance:
            raise rlx.InputError(f"env.side: these obstacles need a side of at least {2 * self._goal_clearance:g}")

    def markers(self, rng: np.random.Generator, agents: rlx.Array) -> rlx.Array:
        return scatter(rng, len(agents), self.num_agents, self.corner, 2 * AGENT_RADIUS)

    def attempt(self, rng: np.random.Generator, envs: int) -> rlx.Array:
        agents = scatter(rng, envs, self.num_agents, self.corner, 2 * AGENT_RADIUS)
        markers = self.markers(rng, agents)
        avoided = np.hstack([agents, self.goals(markers)])
        clearance = np.repeat([self.obstacle_radius + AGENT_RADIUS, self._goal_clearance], self.num_agents)
        border = self._goal_clearance * (1 + 1j)
        obstacles = np.full((envs, self.num_obstacles), np.nan, complex)
        for index in range(self.num_obstacles):
            obstacles[:, index] = place_clear_of(rng, avoided, clearance, border, self.corner - border)
            if np.isnan(obstacles[:, index]).all():
                break
        return np.hstack([agents, markers, obstacles])


class TargetLayout(SpreadLayout):
    assigned_goals = True

    def __init__(self, settings: TargetSettings) -> None:
        super().__init__(settings)
        self._goal_range = settings.goal_range

    def markers(self, rng: np.random.Generator, agents: rlx.Array) -> rlx.Array:
        if self._goal_range is None:
            return super().markers(rng, agents)
        goals = np.full_like(agents, np.nan)
        for index, agent in enumerate(agents.T):
            disc = agent, self._goal_range
            goals[:, index] = place_clear_of(rng, goals[:, :index], 2 * AGENT_RADIUS, 0, self.corner, disc)
        return goals


class FormationLayout(SpreadLayout):
    """Goals on a circle around one landmark."""

    def __init__(self, settings: FormationSettings) -> None:
        super().__init__(settings)
        self.num_markers = 1
        self._circle = settings.circle_radius * np.exp(2j * np.pi * np.arange(self.num_agents) / self.num_agents)
        self._border = settings.circle_radius + 2 * AGENT_RADIUS
        if self.side < 2 * self._border:
            raise rlx.InputError(f"env.side: this env.circle_radius needs a side of at least {2 * self._border:g}")

    def markers(self, rng: np.random.Generator, agents: rlx.Array) -> rlx.Array:
        border = self._border * (1 + 1j)
        return uniform(rng, (len(agents), 1), border, self.corner - border)

    def goals(self, markers: rlx.Array) -> rlx.Array:
        return markers + self._circle


class LineLayout(SpreadLayout):
    """Goals between two landmarks. A team of more than 3 also covers the landmarks."""

    def __init__(self, settings: OpenArenaSettings) -> None:
        super().__init__(settings)
        self.num_markers = 2
        agents = self.num_agents
        self._small_team = agents <= 3
        self._length = 0.25 * agents if self._small_team else 0.3 * (agents - 2)
        self._fractions = np.linspace(0, 1, agents + 2)[1:-1] if self._small_team else np.linspace(0, 1, agents)
        if self._length > self.side:
            raise rlx.InputError(f"env.side: a line of {agents} agents needs a side of at least {self._length:g}")

    def markers(self, rng: np.random.Generator, agents: rlx.Array) -> rlx.Array:
        envs = len(agents)
        if self._small_team:
            first = uniform(rng, (envs, 1), 0, self.corner)
        else:
            first = uniform(rng, (envs, 1), 1j * self._length, complex(self._length, self.side))
            first = self.corner / 2 + (first - self.corner / 2) * 1j ** rng.integers(4, size=(envs, 1))
        return np.column_stack([first, place_clear_of(rng, first, self._length, 0, self.corner)])

    def goals(self, markers: rlx.Array) -> rlx.Array:
        return markers[:, :1] + self._fractions * (markers[:, 1:] - markers[:, :1])


class CrossingLayout(Layout):
    """Agents start in a strip below large obstacles, and the goals lie in a strip above them."""

    obstacles_always_seen = True

    def __init__(self, settings: ParticleSettings, obstacle_radius: float) -> None:
        super().__init__(settings)
        self.height = 2 * self.side
        self.obstacle_radius = obstacle_radius
        self._strip = self.side / 2 - obstacle_radius - 1.5 * AGENT_RADIUS
        if self._strip <= 0:
            raise rlx.InputError(f"env.side: {self.side:g} leaves the agents no room to start below the obstacles")

    def strips(self, rng: np.random.Generator, envs: int, spacing: float) -> tuple[rlx.Array, rlx.Array]:
        corner = complex(self.side, self._strip)
        agents, goals = (scatter(rng, envs, self.num_agents, corner, spacing) for _ in range(2))
        return agents, goals + 1j * (self.side - self._strip)


class CorridorLayout(CrossingLayout):
    num_obstacles = 2

    def __init__(self, settings: CorridorSettings) -> None:
        if settings.gap >= settings.side:
            raise rlx.InputError(f"env.gap: {settings.gap:g} must be less than env.side, {settings.side:g}")
        super().__init__(settings, (settings.side - settings.gap) / 4)

    def attempt(self, rng: np.random.Generator, envs: int) -> rlx.Array:
        obstacles = np.array([self.obstacle_radius, self.side - self.obstacle_radius]) + 0.5j * self.side
        return np.hstack([*self.strips(rng, envs, 2 * AGENT_RADIUS), np.tile(obstacles, (envs, 1))])


class ConnectSpreadLayout(CrossingLayout):
    advice = "change env.num_agents or env.side, or raise env.link_radius"
    num_obstacles = 1
    link_radius: float

    def __init__(self, settings: ConnectSpreadSettings) -> None:
        if settings.num_agents < 2:
            raise rlx.InputError("env.num_agents: connect_spread needs at least 2, as each must have a neighbour")
        super().__init__(settings, settings.obstacle_radius)
        self.link_radius = settings.link_radius

    def attempt(self, rng: np.random.Generator, envs: int) -> rlx.Array:
        agents, goals = self.strips(rng, envs, 2.3 * AGENT_RADIUS)
        for points in agents, goals:
            points[nearest_neighbour(distances(points, points)) > self.link_radius] = np.nan
        across = rng.uniform(self.obstacle_radius, self.side - self.obstacle_radius, (envs, 1))
        return np.hstack([agents, goals, across + 0.5j * self.side])
