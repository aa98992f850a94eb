"""What an env of several agents under constraints tells a learner."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TeamSpec:
    """Agents that share one reward and see the world as a graph.

    Actions have shape (environments, agents, size). There are two observation groups:

    - `nodes`, floats of shape (environments, nodes, features). The agents come first.
    - `edges`, booleans of shape (environments, agents, nodes): whether the agent sees the node.

    `Step.info["constraints"]`, of shape (environments, agents, constraints), scores the state in which the action was
    taken. Above zero means violated.

    Every episode is truncated after exactly `EnvSpec.episode_steps` steps, and none ends sooner.
    """

    num_agents: int
    constraints: tuple[str, ...]
    return_range: tuple[float, float]
    """Rough bounds on an episode's summed reward."""
    edge_size: int
    """An edge's features are the first `edge_size` features of the agent minus those of the node that it sees."""
    spatial: bool = False
    """Whether a node is a position, a velocity of the same size, and then one flag for each kind of node."""
