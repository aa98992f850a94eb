"""Actors that run a team's policy."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx_defmarl._distribution import TanhNormal
from rlx_defmarl._graph import Graph
from rlx_defmarl._networks import Network
from rlx_protocols import TeamSpec
from rlx_toolkit import Checkpointed
from rlx_toolkit.torch_tools import to_state


class TeamActor(Checkpointed, rlx.Actor):
    """Takes the policy's likeliest action or, given a random stream, draws one and records what PPO needs."""

    checkpointed: ClassVar[tuple[str, ...]] = ("_states", "_rng")

    def __init__(self, policy: Network, team: TeamSpec, num_envs: int, rng: np.random.Generator | None) -> None:
        self._policy, self._team, self._rng = policy, team, rng
        self._states = {"policy": policy.blank_state(num_envs, team.num_agents)}

    def _tensor(self, array: rlx.Array) -> Tensor:
        dtype = torch.bool if array.dtype == bool else torch.float32
        return torch.tensor(array, dtype=dtype, device=self._states["policy"].device)

    def _choose_z(self, graph: Graph, obs: rlx.Obs) -> dict[str, rlx.Array]:
        """Extras of the decision. A policy that reads z finds it there, with shape (environments, agents or 1)."""
        return {}

    @torch.inference_mode()
    def act(self, obs: rlx.Obs) -> rlx.Decision:
        graph = Graph(self._tensor(obs["nodes"][None]), self._tensor(obs["edges"][None]), self._team.edge_size)
        extras = self._choose_z(graph, obs)
        z = self._tensor(extras["z"][None]) if "z" in extras else None
        state = self._states["policy"]
        outputs, self._states["policy"] = self._policy(graph, z, state)
        distribution = TanhNormal(outputs[0])
        if self._rng is None:
            return rlx.Decision(to_state(distribution.mode()), extras)
        action = distribution.sample(self._tensor(self._rng.standard_normal(distribution.mean.shape, np.float32)))
        extras |= to_state({"log_prob": distribution.log_prob(action), "policy_state": state})
        return rlx.Decision(to_state(action), extras)

    def observe(self, step: rlx.Step) -> None:
        if step.ended.any():
            ended = self._tensor(step.ended).view(-1, 1, 1)
            self._states = {name: state.masked_fill(ended, 0) for name, state in self._states.items()}
