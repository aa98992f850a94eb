"""Stands in for what the actor reads and a real robot cannot sense (after Ji et al., 2022)."""

import torch
from torch import Tensor, nn

import rlx
from rlx.agent_tools import Groups, Network
from rlx_bfm_lite.networks import Reader


class Estimator(nn.Module):
    """Makes the actor's input from the sensed groups alone: `network` predicts the columns that need any other."""

    def __init__(self, actor_reader: Reader, reader: Reader, network: Network, robot: rlx.LeggedSpec) -> None:
        super().__init__()
        self.actor_reader, self.reader, self.network, self.groups = actor_reader, reader, network, reader.groups
        self._unsensed = {name: len(robot.joints[name]) for name in actor_reader.groups if name not in reader.groups}
        self.placement = nn.Buffer(torch.eye(actor_reader.size)[actor_reader.columns_beyond(reader.groups)])
        self.is_sensed = nn.Buffer(1 - self.placement.sum(0))

    def forward(self, obs: Groups, z: Tensor) -> Tensor:
        blanks = {name: z.new_zeros(z.shape[0], size) for name, size in self._unsensed.items()}
        return self.filled(self.actor_reader({**obs, **blanks}, z), self.network(self.reader(obs, z)))

    def filled(self, actor_input: Tensor, estimates: Tensor) -> Tensor:
        return actor_input * self.is_sensed + estimates @ self.placement

    def truth(self, actor_input: Tensor) -> Tensor:
        return actor_input @ self.placement.T
