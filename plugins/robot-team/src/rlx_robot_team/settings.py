"""The settings of env `robot_team`. The default lengths and speeds suit the G1."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

import rlx


class Speeds(rlx.Settings):
    """The most that a robot is asked for, in its own frame."""

    forward: PositiveFloat = 0.8
    """In m/s. An action of length 1 asks for this speed."""
    backward: PositiveFloat = 0.3
    """In m/s."""
    sideways: PositiveFloat = 0.3
    """In m/s."""
    turn: PositiveFloat = 1.0
    """In rad/s."""


class RobotTeamSettings(rlx.EnvSettings):
    """Each robot walks to its own goal, keeps clear of the others and of the obstacles, and does not fall."""

    run: Annotated[str, Field(min_length=1), rlx.Location(is_run=True), rlx.Fixed()]
    """A run of a legged robot whose agent takes prompts, or one of its checkpoints. The team's run keeps a copy."""
    run_env: Annotated[dict[str, Any], rlx.Code()] = Field(default={})
    """Settings of that run's env to replace, such as `{randomize: false}`, which also stops the pushes."""
    stand_in: bool = False
    """Moves the robots by a quick surrogate model of their walk, in place of the physics. They then never fall."""
    measured_robots: PositiveInt = 96
    """Robots that walk for one episode in the physics, so that the surrogate model can be fitted to them."""
    speeds: Annotated[Speeds, rlx.Fixed()] = Speeds()
    """The most that a robot is asked for."""
    step_seconds: Annotated[float, Field(gt=0, le=10), rlx.Fixed()] = 0.24
    """Time between a team's actions. It is rounded to a whole number of the run's own actions."""
    episode_steps: PositiveInt = 64
    """Steps in an episode."""
    num_agents: int = Field(3, ge=1, le=256)
    """Robots in each environment."""
    num_obstacles: int = Field(3, ge=0, le=256)
    """Round obstacles in each environment."""
    side: float = Field(5.0, gt=0, le=1000)
    """Side of the square in which starts, goals and obstacles lie, in metres. It has no walls."""
    robot_radius: PositiveFloat = 0.35
    """Radius of the disc around a robot's base that nothing else may enter, in metres."""
    obstacle_radius: PositiveFloat = 0.3
    """In metres."""
    clearance: NonNegativeFloat = 0.3
    """Least gap around a robot's disc at its start and at its goal, in metres."""
    goal_distance: NonNegativeFloat = 2.5
    """Least distance from a robot's start to its goal, in metres."""
    goal_radius: PositiveFloat = 0.5
    """A robot has reached its goal while its base is within this many metres."""
    sensing_radius: PositiveFloat = 2.5
    """A robot sees the robots and obstacles whose centres are within this many metres."""

    @field_validator("run_env")
    @classmethod
    def _leaves_the_count(cls, changes: dict[str, Any]) -> dict[str, Any]:
        if taken := {"num_envs", "seed"} & set(changes):
            raise ValueError(f"{min(taken)} follows from the team's own")
        return changes
