"""What an env of several agents under constraints tells a learner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TeamSpec:
    """Agents that share one reward. Actions have shape (environments, agents, size).

    `Step.info["constraints"]` has shape (environments, agents, constraints); above zero means violated.
    """

    num_agents: int
    constraints: tuple[str, ...]
    return_range: tuple[float, float]
    """Rough bounds on an episode's summed reward."""
