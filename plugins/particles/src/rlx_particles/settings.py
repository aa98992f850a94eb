"""Settings of the particle tasks. Lengths are in arena units, in which an agent's radius is 0.05."""

from pydantic import Field, PositiveFloat, PositiveInt

import rlx


class ParticleSettings(rlx.EnvSettings):
    """The settings that all six tasks share."""

    num_envs: PositiveInt = 128
    """Environments stepped together, in each process."""
    num_agents: int = Field(3, ge=1, le=4096)
    """Agents in each environment."""
    episode_steps: PositiveInt = 128
    """Steps of 0.03 s in an episode."""
    training_steps: PositiveInt | None = None
    """An aid to training: cuts episodes at this length. Score with `evaluators.safety.env.training_steps=null`."""
    side: float = Field(1.5, gt=0, le=1000)
    """Side of the square arena."""
    sensing_radius: PositiveFloat = 0.5
    """An agent sees the agents and obstacles that are nearer than this."""
    full_observation: bool = False
    """Whether agents see each other and the obstacles at any distance."""
    continue_share: float = Field(0.0, ge=0, le=1)
    """Share of training episodes that start where a random one of the last episodes ended. Evaluation ignores it."""


class OpenArenaSettings(ParticleSettings):
    """An arena with small obstacles in random places."""

    num_obstacles: int = Field(3, ge=0, le=4096)
    """Obstacles in each environment."""
    obstacle_radius: PositiveFloat = 0.05
    """Radius of each obstacle."""
    keep_density: bool = False
    """Read `side` and `num_obstacles` as those of 3 agents, and grow area and obstacles in step with `num_agents`."""


class TargetSettings(OpenArenaSettings):
    """An open arena in which each agent has a goal of its own."""

    goal_range: PositiveFloat | None = None
    """A goal starts at most this far from its agent, so that a larger arena does not mean longer trips."""


class FormationSettings(OpenArenaSettings):
    """An open arena in which the goals lie on a circle."""

    circle_radius: PositiveFloat = 0.5
    """Distance from the landmark to the goals."""


class CorridorSettings(ParticleSettings):
    """An arena split by two large obstacles."""

    side: float = Field(1.0, gt=0, le=1000)
    """Width of the arena. Agents may drive twice as far up."""
    gap: PositiveFloat = 0.2
    """Width of the passage between the obstacles."""


class ConnectSpreadSettings(ParticleSettings):
    """An arena with one large obstacle, in which no agent may be left alone."""

    side: float = Field(1.0, gt=0, le=1000)
    """Width of the arena. Agents may drive twice as far up."""
    obstacle_radius: PositiveFloat = 0.25
    """Radius of the obstacle."""
    link_radius: PositiveFloat = 0.45
    """Every agent must keep another this near. That proves the team connected only for up to 3 agents."""
