"""The two baselines of the Def-MARL paper, on the same networks and the same PPO."""

import torch
from torch import Tensor

import rlx
from rlx_defmarl._advantages import lambda_returns
from rlx_defmarl._networks import Role
from rlx_defmarl._ppo import TeamPpo, Tensors
from rlx_defmarl.settings import InforMarlSettings, MappoLagrangianSettings, TeamPpoSettings
from rlx_protocols import TeamSpec


def _reward_critic(settings: TeamPpoSettings) -> dict[str, Role]:
    return {"reward_value": Role(layers=settings.network.value_layers, outputs=1, view="team")}


def _reward_targets(reward: Tensor, rollout: Tensors, critics: Tensors, agent: TeamPpo) -> Tensors:
    """Ordinary GAE on the team's reward. All agents share the advantage, whose sign is turned to make it a cost."""
    settings, values, ends = agent.settings, critics["reward_value"], agent.ends(rollout, critics, "reward_value")
    returns = lambda_returns(reward[:, :, None, None], values, settings.discount, settings.trace_decay, ends)
    advantage = -agent.standardized(returns - values[:-1])[..., 0]
    return {"reward_value": returns, "advantage": advantage.expand(-1, -1, agent.team.num_agents)}


class InforMarl(TeamPpo):
    """InforMARL (Nayak et al., 2023), with the violations taken off the reward."""

    Settings = InforMarlSettings
    settings: InforMarlSettings
    takes_early_ends = True

    @classmethod
    def critics(cls, settings: InforMarlSettings, team: TeamSpec) -> dict[str, Role]:
        return _reward_critic(settings)

    def targets(self, rollout: Tensors, values: Tensors) -> Tensors:
        reward = rollout["reward"] - self.settings.penalty * rollout["constraints"].relu().sum(dim=(2, 3))
        return _reward_targets(reward, rollout, values, self)


class MappoLagrangian(TeamPpo):
    """MAPPO-Lagrangian (Gu et al., 2023): a critic of the violations, and a multiplier per agent and constraint."""

    Settings = MappoLagrangianSettings
    settings: MappoLagrangianSettings
    takes_early_ends = True
    checkpointed = (*TeamPpo.checkpointed, "multipliers")

    @classmethod
    def critics(cls, settings: MappoLagrangianSettings, team: TeamSpec) -> dict[str, Role]:
        role = Role(layers=settings.network.constraint_layers, outputs=len(team.constraints), view="agent_and_team")
        return _reward_critic(settings) | {"violation_value": role}

    def __init__(self, settings: MappoLagrangianSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        shape = self.team.num_agents, len(self.team.constraints)
        # Steps of 1e-7 would be rounded away in single precision.
        self.multipliers = torch.full(shape, settings.multiplier, dtype=torch.float64, device=self.device)

    def targets(self, rollout: Tensors, values: Tensors) -> Tensors:
        settings, expected = self.settings, values["violation_value"]
        violations, ends = rollout["constraints"].relu(), self.ends(rollout, values, "violation_value")
        returns = lambda_returns(violations, expected, settings.discount, settings.trace_decay, ends)
        return _reward_targets(rollout["reward"], rollout, values, self) | {
            "violation_value": returns,
            "violation_expected": expected[:-1],
            "violation_advantage": self.standardized(returns - expected[:-1], axes=(0, 2, 3)),
        }

    def advantage(self, minibatch: Tensors) -> Tensor:
        return minibatch["advantage"] + (self.multipliers.float() * minibatch["violation_advantage"]).mean(dim=3)

    def after_policy_step(self, minibatch: Tensors, ratio: Tensor) -> None:
        per_step = (1 - self.settings.discount) * minibatch["violation_expected"]
        rise = (per_step + ratio.unsqueeze(3) * minibatch["violation_advantage"]).mean(dim=(0, 1)).contiguous()
        self.group.average(rise)
        rise = torch.where(rise.isfinite().all(), rise, 0)
        self.multipliers.add_(rise, alpha=self.settings.multiplier_lr).clamp_min_(0)

    def _summarise(self, log: dict[str, list[Tensor]]) -> Tensors:
        return super()._summarise(log) | {"multiplier": self.multipliers.mean().float()}
