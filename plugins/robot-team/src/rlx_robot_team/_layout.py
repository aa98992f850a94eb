"""Where an episode's robots, goals and obstacles are. A point on the floor is a complex number."""

import numpy as np

import rlx
from rlx_robot_team.settings import RobotTeamSettings

_CANDIDATES, _ATTEMPTS = 32, 50


def draw_layouts(settings: RobotTeamSettings, rng: np.random.Generator, count: int) -> rlx.Array:
    """For each of `count` environments: the robots' starts, their goals in the same order, and the obstacles."""
    points = np.full((count, 2 * settings.num_agents + settings.num_obstacles), np.nan, complex)
    for _ in range(_ATTEMPTS):
        failed = np.isnan(points).any(axis=1)
        points[failed] = _attempt(settings, rng, int(failed.sum()))
        if not np.isnan(points).any():
            return points
    raise rlx.InputError(
        f"env.side: a square of {settings.side:g} m has too little room for {settings.num_agents} robots with goals "
        f"{settings.goal_distance:g} m away and {settings.num_obstacles} obstacles; raise it, or lower those"
    )


def _attempt(settings: RobotTeamSettings, rng: np.random.Generator, count: int) -> rlx.Array:
    """Places one point after another. NaN means that one found no room."""
    least = _least_distances(settings)
    points = np.zeros((count, len(least)), complex)
    for index, distances in enumerate(least):
        candidates = rng.uniform(0, settings.side, (count, _CANDIDATES, 2)) @ (1, 1j)
        fits = (np.abs(candidates[:, :, None] - points[:, None, :index]) >= distances[:index]).all(axis=2)
        points[:, index] = np.where(fits.any(axis=1), candidates[np.arange(count), fits.argmax(axis=1)], np.nan)
    return points


def _least_distances(settings: RobotTeamSettings) -> rlx.Array:
    """From each point to those before it. A robot may start on the goal of another."""
    agents = settings.num_agents
    starts, goals, obstacles = slice(0, agents), slice(agents, 2 * agents), slice(2 * agents, None)
    least = np.zeros((2 * agents + settings.num_obstacles,) * 2)
    least[starts, starts] = least[goals, goals] = 2 * settings.robot_radius + settings.clearance
    least[goals, starts] = settings.goal_distance * np.eye(agents)
    least[obstacles] = settings.robot_radius + settings.obstacle_radius + settings.clearance
    least[obstacles, obstacles] = 2 * settings.obstacle_radius
    return least
