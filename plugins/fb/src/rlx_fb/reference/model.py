"""Makes and follows the prompts of an FB agent with `agent.practice`."""

import copy
import math

import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Groups, Network, ObsNormalizer
from rlx_fb.exported import OnRows
from rlx_fb.model import Model, means_ahead
from rlx_fb.objectives import mean_weights
from rlx_fb.reference.inference import steady_reference
from rlx_fb.reference.layout import GaitLayout
from rlx_fb.reference.policy import Encoder, ReferencePolicy
from rlx_fb.settings import FBSettings


class ReferenceModel(Model):
    """Its prompts are not projected: the policy takes z from them."""

    def __init__(
        self,
        settings: FBSettings,
        env: rlx.EnvSpec,
        policy: Network,
        backward: Network,
        normalizer: ObsNormalizer,
        device: torch.device,
    ) -> None:
        assert env.legged
        assert settings.practice
        super().__init__(policy, backward, normalizer, settings.z_dim, True, device)
        self._env, self._robot, self._sharpness = env, env.legged, settings.practice.reward_sharpness
        self.encoder = Encoder(self.backward, normalizer.tensors()["gait"], env.legged, settings.z_dim)
        self.controller = ReferencePolicy(settings, env.legged, self.policy, self.encoder, normalizer).to(device)

    def default_prompt(self) -> Tensor:
        """To stand in the default pose, at the mean height of training."""
        reference = torch.zeros(self.encoder.layout.size, device=self.device)
        reference[-2] = self.encoder.statistics[0, -1]
        return self.encoder.code(reference)

    def normalized(self, obs: Groups) -> Groups:
        return self.controller.normalized(obs)

    def mean_action(self, obs: rlx.Obs, z: Tensor) -> Tensor:
        return self.controller(self.select(obs, self.controller.groups), z)

    def goal_z(self, goals: rlx.Obs) -> Tensor:
        return self.encoder(self.select(goals, GaitLayout.groups))

    def tracking_z(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> Tensor:
        return means_ahead(self.goal_z(frames), window, decay)

    def reward_z(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool) -> Tensor:
        codes, values = self.goal_z(obs), self.tensor(rewards)
        # The weighting then finds the best states also of a reward that none earns in full.
        weights = mean_weights(values / values.abs().amax(1, keepdim=True), weighted, self._sharpness)
        reference = steady_reference(self.encoder.reference(codes), weights, self._robot, weighted)
        return torch.cat([weights @ codes[:, : 2 * self.z_dim], self.encoder.layout.consistent(reference)], 1)

    def exported(self, action_repeat: int) -> rlx.ExportedNetworks:
        controller = copy.deepcopy(self.controller).cpu()

        def sizes(names: tuple[str, ...]) -> dict[str, int]:
            return {name: math.prod(self._env.groups[name].shape) for name in names}

        return rlx.ExportedNetworks(
            actor=OnRows(controller, sizes(controller.groups), self.encoder.size).eval(),
            actor_groups=controller.groups,
            encoder=OnRows(controller.encoder, sizes(GaitLayout.groups)).eval(),
            encoder_groups=GaitLayout.groups,
            prompt_size=self.encoder.size,
            prompt_length=None,
            action_repeat=action_repeat,
        )
