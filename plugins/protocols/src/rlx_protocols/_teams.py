"""What an env of several agents under constraints tells a learner."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from rlx import Array, Column


@dataclass(frozen=True, kw_only=True)
class TeamSpec:
    """Agents that share one reward and see the world as a graph.

    Actions have shape (environments, agents, size). There are two observation groups:

    - `nodes`, floats of shape (environments, nodes, features). The agents come first.
    - `edges`, booleans of shape (environments, agents, nodes): whether the agent sees the node.

    `Step.info["constraints"]`, of shape (environments, agents, constraints), scores the state in which the action was
    taken. Above zero means violated, at any scale.

    An episode lasts at most `EnvSpec.episode_steps` steps. No step scores the state in which it ends, so one that is
    terminated for a violation must report that violation in its last step.
    """

    num_agents: int
    constraints: tuple[str, ...]
    return_range: tuple[float, float]
    """Rough bounds on an episode's summed reward."""
    edge_size: int
    """An edge's features are the first `edge_size` features of the agent minus those of the node that it sees."""
    spatial: bool = False
    """Whether a node is a position, a velocity of the same size, and then one flag for each kind of node."""
    measures: tuple[str, ...] = ()
    """The columns of `Step.info["measures"]`, (environments, measures), such as the share of goals reached.

    They are reported as they stand in an episode's last step.
    """

    @property
    def info(self) -> dict[str, Column]:
        """What a team adds to `EnvSpec.info`."""
        return {"constraints": Column((self.num_agents, len(self.constraints)))}


@runtime_checkable
class FilmsSteps(Protocol):
    """An env whose steps are too long for a film of one picture each."""

    def pictures_of_step(self, index: int) -> list[Array]:
        """Evenly spaced pictures of the step just taken in one environment, even if it ended the episode."""


@runtime_checkable
class ExportsTeamPolicy(Protocol):
    """An agent whose policy for one member of a team can run outside rlx."""

    def member_for_export(self) -> Any:
        """A PyTorch module on the CPU, which training does not change.

        It acts as the first agent of one graph. It takes `nodes`, the first `edge_rows` rows of `edges` and, if its
        `state_size` is not 0, a state that starts at zero. Its outputs, in `output_names`, begin with the action and
        end with the next state, if there is one.
        """
