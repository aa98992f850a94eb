"""Def-MARL (Zhang, So, Black, Serlin and Fan, 2025).

Training lowers each agent's total value max(max_k Vh, Vl - z) for random budgets z. Afterwards each agent acts on the
smallest z that its own Vh calls safe.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

import rlx
from rlx_defmarl._actors import TeamActor
from rlx_defmarl._advantages import Ends, epigraph_returns, total_value
from rlx_defmarl._budget import Budget, agree, smallest_safe
from rlx_defmarl._graph import Graph
from rlx_defmarl._member import Member
from rlx_defmarl._networks import Role
from rlx_defmarl._ppo import TeamPpo, Tensors, team_of
from rlx_defmarl.settings import DefMarlSettings
from rlx_protocols import TeamSpec
from rlx_toolkit.torch_tools import to_state


def _budget(settings: DefMarlSettings, low: float, high: float) -> Budget:
    """The range from `low` to `high`, except where the settings name an end."""
    low, high = low if settings.z_min is None else settings.z_min, high if settings.z_max is None else settings.z_max
    if low >= high:
        raise rlx.InputError(f"agent.z_min, {low:g}, must be less than agent.z_max, {high:g}")
    return Budget(low, high)


def _task_budget(settings: DefMarlSettings, team: TeamSpec) -> Budget:
    worst, best = team.return_range
    return _budget(settings, -settings.reward_scale * best, -settings.reward_scale * worst)


class DefMarl(TeamPpo):
    """A policy, the team's cost critic Vl and the agents' constraint critic Vh, all of which read z."""

    Settings = DefMarlSettings
    settings: DefMarlSettings
    reads_z = takes_early_ends = True

    @classmethod
    def critics(cls, settings: DefMarlSettings, team: TeamSpec) -> dict[str, Role]:
        shape = settings.network
        return {
            "cost_value": Role(layers=shape.value_layers, outputs=1, view="team", reads_z=True),
            "constraint_value": Role(layers=shape.constraint_layers, outputs=len(team.constraints), reads_z=True),
        }

    @classmethod
    def plan(cls, settings: DefMarlSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        team = team_of(env)
        _task_budget(settings, team)
        if np.size(settings.safety_margin) not in (1, len(team.constraints)):
            raise rlx.InputError(f"agent.safety_margin: give one, or one for each of {', '.join(team.constraints)}")
        if settings.z_min_share + settings.z_max_share > 1:
            raise rlx.InputError("agent.z_min_share and agent.z_max_share add up to more than 1")
        return super().plan(settings, env)

    def __init__(self, settings: DefMarlSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self.budget = _task_budget(settings, self.team)

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return _Explorer(self, self._num_envs, np.random.default_rng(self._explorer_seed))

    def actor(self, num_envs: int, z_choice: str | None = None) -> rlx.Actor:
        """`z_choice` replaces the setting of that name. Decisions have the extras `z` and `infeasible`, per agent."""
        return _SearchingActor(self, num_envs, z_choice or self.settings.z_choice)

    def member_for_export(self) -> Member:
        settings, (low, high) = self.settings, (self.budget.low, self.budget.high)
        if settings.consensus != "none":
            raise rlx.InputError("agent.consensus: an exported agent searches alone; add agent.consensus=none")
        budget = {"search": self.budget, "min": Budget(low, low), "max": Budget(high, high)}[settings.z_choice]
        search = self.networks["constraint_value"], budget, self.margins()
        return Member(self.networks["policy"], self.team, settings.network, search)

    def margins(self) -> torch.Tensor:
        """How far below zero the critic of each constraint must be."""
        return torch.from_numpy(self._shaper.margins(self.settings.safety_margin))

    def next_z(self, z: rlx.Array, reward: rlx.Array) -> rlx.Array:
        """The budget, (environments, 1), after a step with this reward."""
        return self.budget.spend(z, -self.settings.reward_scale * reward[:, None], self.settings.discount)

    def read(self, batch: rlx.Batch) -> Tensors:
        rollout = super().read(batch)
        next_z = self.next_z(batch.extras["z"].reshape(-1, 1), batch.reward.ravel()).reshape(batch.extras["z"].shape)
        after = self._rollouts.tensor(next_z.swapaxes(0, 1))
        rollout["z"] = torch.cat([rollout["z"], after[-1:]])
        return rollout | {"next_z": after} if "ended" in rollout else rollout

    def targets(self, rollout: Tensors, values: Tensors) -> Tensors:
        z = rollout["z"][:-1, :, 0]
        cost_values, constraint_values = values["cost_value"][:, :, 0, 0], values["constraint_value"]
        # After a termination nothing more is spent, and the constraints stay as they last were.
        constraint_ends = self.ends(rollout, values, "constraint_value", terminal=rollout["constraints"])
        cost_ends = self.ends(rollout, values, "cost_value")
        ends = constraint_ends and cost_ends and (constraint_ends, Ends(cost_ends.ended, cost_ends.values[:, :, 0, 0]))
        returns = epigraph_returns(
            constraints=rollout["constraints"],
            costs=-rollout["reward"],
            z=z,
            constraint_values=constraint_values,
            cost_values=cost_values,
            discount=self.settings.discount,
            trace_decay=self.settings.trace_decay,
            discount_to_max=self.settings.discount_to_max,
            ends=ends,
        )
        advantage = returns.total - total_value(constraint_values[:-1], cost_values[:-1], z)
        return {
            "cost_value": returns.cost[:, :, None, None],
            "constraint_value": returns.constraints,
            "advantage": self.standardized(advantage),
        }

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {"z_range": [self.budget.low, self.budget.high]}

    def load_weights(self, state: rlx.State) -> None:
        super().load_weights(state)
        # A larger arena suggests larger budgets, about which these critics know nothing.
        self.budget = _budget(self.settings, *state["z_range"])


class _Explorer(TeamActor):
    """Explores with one random budget per episode, which the team's cost uses up."""

    _rng: np.random.Generator
    checkpointed = (*TeamActor.checkpointed, "_z", "_steps")

    def __init__(self, agent: DefMarl, num_envs: int, rng: np.random.Generator) -> None:
        super().__init__(agent.networks["policy"], agent.team, num_envs, rng)
        self._agent, self._steps = agent, 0
        self._z = self._draw(num_envs)

    def _draw(self, count: int) -> rlx.Array:
        settings = self._agent.settings
        return self._agent.budget.draw(self._rng, count, settings.z_min_share, settings.z_max_share)[:, None]

    def _choose_z(self, graph: Graph, obs: rlx.Obs) -> dict[str, rlx.Array]:
        return {"z": self._z}

    def observe(self, step: rlx.Step) -> None:
        super().observe(step)
        self._z = self._agent.next_z(self._z, step.reward)
        self._steps += 1
        anew = step.ended | (self._agent.settings.z_each_rollout and self._steps % self._agent._steps == 0)
        if anew.any():
            self._z[anew] = self._draw(int(anew.sum()))


class _SearchingActor(TeamActor):
    """Chooses every agent's budget anew at each step."""

    def __init__(self, agent: DefMarl, num_envs: int, z_choice: str) -> None:
        super().__init__(agent.networks["policy"], agent.team, num_envs, None)
        self._settings, self._budget = agent.settings, agent.budget
        self._margins = agent.margins().numpy()
        self._fixed_z = {"search": None, "min": agent.budget.low, "max": agent.budget.high}[z_choice]
        self._critic = agent.networks["constraint_value"]
        self._states["critic"] = self._critic.blank_state(num_envs, agent.team.num_agents)

    def _choose_z(self, graph: Graph, obs: rlx.Obs) -> dict[str, rlx.Array]:
        shape = obs["edges"].shape[:2]
        features, state = self._critic.encode(graph).flatten(1, 2), self._states["critic"].flatten(0, 1)

        def danger(rows: rlx.Array, z: rlx.Array) -> rlx.Array:
            chosen = torch.as_tensor(rows, device=state.device)
            values, _ = self._critic.head(features[:, chosen], self._tensor(z[None]), state[chosen])
            return (to_state(values[0]) + self._margins).max(axis=1)

        if self._fixed_z is None:
            z, infeasible = smallest_safe(danger, len(state), self._budget)
        else:
            z = np.full(len(state), self._fixed_z)
            infeasible = ~(danger(np.arange(len(state)), z) <= 0)
        z = agree(z.reshape(shape).astype(np.float32), obs["edges"], self._settings.consensus)
        _, state = self._critic.head(features, self._tensor(z.reshape(1, -1)), state)
        self._states["critic"] = state.unflatten(0, shape)
        return {"z": z, "infeasible": infeasible.reshape(shape)}
