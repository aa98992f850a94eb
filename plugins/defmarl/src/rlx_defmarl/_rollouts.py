"""Turns a batch into the tensors of a rollout, and runs the critics along it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx_defmarl._graph import Graph
from rlx_defmarl._nearest import SURROUNDINGS, NearestEncoder
from rlx_defmarl._networks import LAST_REWARD, Network
from rlx_defmarl.settings import TeamPpoSettings
from rlx_protocols import TeamSpec
from rlx_toolkit.torch_tools import to_device

Tensors: TypeAlias = dict[str, Tensor]
"""Named tensors whose leading axes are (steps, environments), or (steps, chunks) in a minibatch."""

_CACHED_AGENTS = 3072


def ends_early(batch: rlx.Batch) -> bool:
    return bool(batch.terminated.any() or batch.truncated[:, :-1].any())


def _rows(tensors: Tensors, first: int, count: int) -> Tensors:
    return {name: tensor[first : first + count] for name, tensor in tensors.items() if first < len(tensor)}


def _joined(pieces: Mapping[str, list[Tensor]]) -> Tensors:
    return {name: torch.cat(parts) for name, parts in pieces.items()}


class Rollouts:
    """Knows the shape of an agent's rollouts, and what its networks read of them."""

    def __init__(
        self, settings: TeamPpoSettings, team: TeamSpec, networks: Mapping[str, Network], num_envs: int, steps: int
    ) -> None:
        self.settings, self.team, self.networks = settings, team, networks
        self._num_envs, self._steps = num_envs, steps
        self.device = networks["policy"].output.weight.device
        self._surroundings: Tensor | None = None

    def read(self, batch: rlx.Batch, constraints: rlx.Array) -> Tensors:
        """See `TeamPpo.read`."""
        arrays = {"action": batch.action, "reward": self.settings.reward_scale * batch.reward}
        arrays |= {**batch.info, **batch.extras, "constraints": constraints}
        if ends_early(batch):
            arrays |= {"ended": batch.terminated | batch.truncated, "terminated": batch.terminated}
            arrays |= {f"next_{name}": array for name, array in batch.next_obs.items()}
        rollout = {name: self.tensor(array.swapaxes(0, 1)) for name, array in arrays.items()}
        for name, array in batch.obs.items():
            rollout[name] = self.tensor(np.concatenate([array.swapaxes(0, 1), batch.next_obs[name][None, :, -1]]))
        encoder = self.networks["policy"].encoder
        if isinstance(encoder, NearestEncoder):
            rollout[SURROUNDINGS] = self._encoder_inputs(encoder, rollout["nodes"], rollout["edges"])
        if self.settings.network.last_reward:
            # Scaled to the critic's output for a reward that stays constant. An episode's first step gets zero.
            horizon = 1 / max(1 - self.settings.discount, 1e-3)
            after = rollout["reward"] * (horizon / self.settings.network.value_scale)
            if "ended" in rollout:
                rollout[f"next_{LAST_REWARD}"] = after
                after = torch.cat([after[:-1] * ~rollout["ended"][:-1], after[-1:]])
            rollout[LAST_REWARD] = torch.cat([torch.zeros_like(after[:1]), after])
        return rollout

    def _encoder_inputs(self, encoder: NearestEncoder, nodes: Tensor, edges: Tensor) -> Tensor:
        """The input of `encoder` at every step. The tensor is reused, as fresh memory costs more than filling it."""
        if self._surroundings is None:
            self._surroundings = nodes.new_empty(*edges.shape[:3], encoder.layer.in_features)
        size = self._at_once(self.team.num_agents, len(nodes) * self._num_envs)
        pieces = (tensor.flatten(0, 1).split(size) for tensor in (nodes, edges, self._surroundings))
        for some_nodes, some_edges, view in zip(*pieces, strict=True):
            view.flatten(0, 1).copy_(encoder.inputs(Graph(some_nodes, some_edges, self.team.edge_size)))
        return self._surroundings

    def _at_once(self, agents: int, count: int) -> int:
        """How many of `count` items, each with this many agents, to take together. A CPU is best within its cache."""
        return max(1, _CACHED_AGENTS // agents) if self.device.type == "cpu" else count

    def tensor(self, array: rlx.Array) -> Tensor:
        return to_device(array, self.device, torch.bool if array.dtype == bool else torch.float32)

    def graph(self, steps: Tensors) -> Graph:
        graph = Graph(steps["nodes"], steps["edges"], self.team.edge_size)
        if SURROUNDINGS in steps:
            graph.shared[SURROUNDINGS] = steps[SURROUNDINGS].flatten(0, 2)
        if LAST_REWARD in steps:
            graph.shared[LAST_REWARD] = steps[LAST_REWARD]
        return graph

    @torch.no_grad()
    def run_critics(self, rollout: Tensors, finals: Tensors, carried: Tensors) -> tuple[Tensors, Tensors, Tensors]:
        """Each critic's values along the rollout, its recurrent state as each chunk starts, and that at the end.

        If an episode ended early, `finals` holds what every step led to, whose values are given as `NAME_final`.
        """
        values: defaultdict[str, list[Tensor]] = defaultdict(list)
        states, starts, ends = dict(carried), defaultdict(list), {}
        chunk_steps = self.settings.chunk_steps
        stride = math.gcd(chunk_steps, self._at_once(self._num_envs * self.team.num_agents, chunk_steps))
        if finals and self.networks["policy"].recurrent.state_size:
            stride = 1  # A final value needs the recurrent state after its step, before an episode's end clears it.
        # The last piece is the final state alone.
        for first in range(0, self._steps + 1, stride):
            piece, after = (_rows(part, first, stride) for part in (rollout, finals))
            graph, next_graph = self.graph(piece), self.graph(after) if after else None
            for name, state in states.items():
                if first == self._steps:
                    ends[name] = state
                elif first % chunk_steps == 0:
                    starts[name].append(state)
                outputs, states[name] = self.networks[name](graph, piece.get("z"), state)
                values[name].append(outputs)
                if next_graph:
                    values[f"{name}_final"].append(self.networks[name](next_graph, after.get("z"), states[name])[0])
                    states[name] = states[name].masked_fill(piece["ended"][-1].view(-1, 1, 1), 0)
        return _joined(values), _joined(starts), ends
