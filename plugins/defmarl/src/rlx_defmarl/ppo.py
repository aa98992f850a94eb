"""Recurrent multi-agent PPO. An algorithm adds its critics and its rule for the advantage."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx.agent_tools import to_tensor
from rlx.torch_tools import load_tensors, resolve_device, seeded, share_weights, to_state
from rlx_defmarl._adam import GuardedAdam
from rlx_defmarl._nearest import SURROUNDINGS, NearestEncoder
from rlx_defmarl.actors import TeamActor
from rlx_defmarl.advantages import standardize
from rlx_defmarl.distribution import TanhNormal
from rlx_defmarl.graph import Graph, GraphTransformer
from rlx_defmarl.networks import MakeEncoder, Network, Role
from rlx_defmarl.settings import TeamPpoSettings

__all__ = ["TeamPpo", "Tensors"]

Tensors: TypeAlias = dict[str, Tensor]
"""Named tensors whose leading axes are (steps, environments), or (steps, chunks) in a minibatch."""


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's loss for an advantage that is a cost: above zero means worse than expected."""
    assert ratio.shape == advantage.shape
    return torch.maximum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def team_of(env: rlx.EnvSpec, user: str) -> rlx.TeamSpec:
    """The env's team, or a refusal in the name of `user`."""
    if env.team is None or not env.team.constraints or not {"nodes", "edges"} <= env.groups.keys():
        raise rlx.InputError(f"{user} needs an env with a team, constraints and a graph, such as target")
    if env.episode_steps is None:
        raise rlx.InputError(f"{user} needs an env whose episodes have a fixed length")
    return env.team


class TeamPpo(rlx.Agent):
    """One policy for all agents. Subclasses give `critics` and `targets`, and may replace `encoder`."""

    Settings: ClassVar[type[TeamPpoSettings]] = TeamPpoSettings
    encoder: ClassVar[MakeEncoder] = GraphTransformer
    reads_z: ClassVar[bool] = False
    """Whether the networks take a budget, which the explorer then gives as the extra `z`."""

    @classmethod
    @abstractmethod
    def critics(cls, settings: Any, team: rlx.TeamSpec) -> dict[str, Role]:
        """The critics, by name."""

    @abstractmethod
    def targets(self, rollout: Tensors, values: Tensors) -> Tensors:
        """A target under each critic's name, and the `advantage`, (steps, environments, agents), as a cost.

        `rollout` has the scaled `reward` and the `constraints`. `values` holds each critic's outputs,
        (steps + 1, environments, rows, outputs).
        """

    @classmethod
    def _networks(cls, settings: TeamPpoSettings, env: rlx.EnvSpec) -> dict[str, Network]:
        team, shape = team_of(env, "this agent"), settings.network
        outputs = 2 * env.action_space.shape[-1]
        policy = Role(layers=shape.policy_layers, outputs=outputs, reads_z=cls.reads_z, is_policy=True)
        node_size = env.groups["nodes"].shape[-1]
        if shape.nearest and not team.spatial:
            raise rlx.InputError("agent.network.nearest: this env's nodes have no positions; set it to null")
        if shape.nearest and cls.encoder is not GraphTransformer:
            raise rlx.InputError("agent.network.nearest: it would replace this agent's own encoder; set it to null")
        encoder = NearestEncoder if shape.nearest else cls.encoder
        return {
            name: Network(role, encoder(node_size, team.edge_size, role.layers, shape), shape)
            for name, role in {"policy": policy, **cls.critics(settings, team)}.items()
        }

    @staticmethod
    def _rollout_steps(settings: TeamPpoSettings, env: rlx.EnvSpec) -> int:
        assert env.episode_steps is not None
        steps = settings.rollout_steps or env.episode_steps
        if env.episode_steps % steps:
            raise rlx.InputError(f"agent.rollout_steps: {steps} does not divide an episode's {env.episode_steps} steps")
        if steps % settings.chunk_steps:
            raise rlx.InputError(f"agent.chunk_steps: {settings.chunk_steps} does not divide a rollout's {steps} steps")
        chunks = env.num_envs * steps // settings.chunk_steps
        if settings.minibatches > chunks:
            raise rlx.InputError(
                f"agent.minibatches: {settings.minibatches} is more than the {chunks} chunks of a rollout; "
                "lower it or raise env.num_envs"
            )
        return steps

    @classmethod
    def plan(cls, settings: Any, env: rlx.EnvSpec) -> rlx.AgentSpec:
        agents = team_of(env, "this agent").num_agents
        steps = cls._rollout_steps(settings, env)
        with torch.device("meta"):
            networks = cls._networks(settings, env)
        parameters = {name: sum(weight.numel() for weight in net.parameters()) for name, net in networks.items()}
        extras = {
            "log_prob": rlx.Column((agents,)),
            "policy_state": rlx.Column((agents, networks["policy"].recurrent.state_size)),
            **({"z": rlx.Column((1,))} if cls.reads_z else {}),
        }
        storage = rlx.Storage(
            source=rlx.EpisodeSource, groups=("nodes", "edges"), info=("constraints",), extras=extras, window=steps
        )
        floats_per_row = 40 * settings.network.width + 6 * settings.network.heads * env.groups["nodes"].shape[0]
        activations = 4 * floats_per_row * agents * env.num_envs * steps // settings.minibatches
        return rlx.AgentSpec(
            buffers={"rollout": storage},
            parameters=parameters,
            memory_bytes=16 * sum(parameters.values()) + activations,
        )

    def __init__(self, settings: Any, env: rlx.EnvSpec, context: rlx.Context) -> None:
        self.settings, self.team, self.group = settings, team_of(env, "this agent"), context.group
        self.device = resolve_device(context.device)
        self._num_envs, self._steps = env.num_envs, self._rollout_steps(settings, env)
        weights_seed, update_seed, self._explorer_seed = np.random.SeedSequence(context.seed).spawn(3)
        self._rng = np.random.default_rng(update_seed)
        with seeded(int(weights_seed.generate_state(1)[0])):
            self.networks = self._networks(settings, env)
            for network in self.networks.values():
                network.initialise()
        self._modules = nn.ModuleDict(self.networks).to(self.device)
        share_weights(self._modules.parameters(), self.group)
        self._optimisers = {
            name: GuardedAdam(network.parameters(), settings.max_grad_norm, self.group)
            for name, network in self.networks.items()
        }
        self._updates = 0
        # Where a rollout is shorter than an episode, the critics go on from these recurrent states.
        self._carried = {
            name: network.blank_state(env.num_envs, self.team.num_agents)
            for name, network in self.networks.items()
            if name != "policy"
        }

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return TeamActor(self.networks["policy"], self.team, self._num_envs, np.random.default_rng(self._explorer_seed))

    def actor(self, num_envs: int) -> rlx.Actor:
        return TeamActor(self.networks["policy"], self.team, num_envs, None)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions % (self._num_envs * self._steps):
            return 0
        if buffers["rollout"].is_full():
            return 1
        # The run was resumed without its buffer. Drop the part, so that the next rollout starts where it should.
        buffers["rollout"].take()
        self._carried = {name: torch.zeros_like(state) for name, state in self._carried.items()}
        return 0

    def update(self, buffers: Mapping[str, Any]) -> Mapping[str, float]:
        settings = self.settings
        batch = buffers["rollout"].take()
        if batch.terminated.any() or batch.truncated[:, :-1].any():
            raise rlx.RunError("an episode ended early, but a team's episodes must all last `episode_steps` steps")
        rollout = self.read(batch)
        chunks = {name: self._cut(tensor) for name, tensor in rollout.items() if name != "policy_state"}
        policy_starts = rollout["policy_state"][:: settings.chunk_steps].flatten(0, 1)
        log: defaultdict[str, list[Tensor]] = defaultdict(list)

        for _ in range(settings.epochs):
            values, starts, ends = self._run_critics(rollout)
            starts["policy"] = policy_starts
            if settings.chunk_start == "zero":
                starts = {name: torch.zeros_like(state) for name, state in starts.items()}
            chunks |= {name: self._cut(tensor) for name, tensor in self.targets(rollout, values).items()}
            order = self._tensor(self._rng.permutation(len(policy_starts))).long()
            noise = self._tensor(self._rng.standard_normal(chunks["action"].shape, np.float32))
            parts = order.tensor_split(settings.minibatches), noise.tensor_split(settings.minibatches, dim=1)
            for chosen, entropy_noise in zip(*parts, strict=True):
                minibatch = {name: tensor.index_select(1, chosen) for name, tensor in chunks.items()}
                first_states = {name: state.index_select(0, chosen) for name, state in starts.items()}
                for name, value in self._learn(minibatch, first_states, entropy_noise).items():
                    log[name].append(value.detach())

        going_on = self._tensor(~batch.truncated[:, -1]).view(-1, 1, 1)
        self._carried = {name: torch.where(going_on, state, 0) for name, state in ends.items()}
        self._updates += 1
        return self._metrics(batch, log)

    def read(self, batch: rlx.Batch) -> Tensors:
        """The rollout with time first. `nodes`, `edges` and `z` have one more row, for the state that it ended in."""
        arrays = {"action": batch.action, "reward": self.settings.reward_scale * batch.reward}
        arrays |= {**batch.info, **batch.extras}
        rollout = {name: self._tensor(array.swapaxes(0, 1)) for name, array in arrays.items()}
        for name, array in batch.obs.items():
            rollout[name] = self._tensor(np.concatenate([array.swapaxes(0, 1), batch.next_obs[name][None, :, -1]]))
        encoder = self.networks["policy"].encoder
        if isinstance(encoder, NearestEncoder):
            pieces = (rollout[name].split(self.settings.chunk_steps) for name in ("nodes", "edges"))
            views = [encoder.look(Graph(*piece, self.team.edge_size)) for piece in zip(*pieces, strict=True)]
            rollout[SURROUNDINGS] = torch.cat(views).unflatten(0, rollout["edges"].shape[:3])
        return rollout

    def _tensor(self, array: rlx.Array) -> Tensor:
        tensor = to_tensor(array, self.device)
        return tensor.bool() if array.dtype == bool else tensor

    def _graph(self, steps: Tensors) -> Graph:
        graph = Graph(steps["nodes"], steps["edges"], self.team.edge_size)
        if SURROUNDINGS in steps:
            graph.shared[SURROUNDINGS] = steps[SURROUNDINGS].flatten(0, 2)
        return graph

    def _cut(self, tensor: Tensor) -> Tensor:
        """From (steps, environments, ...) to (chunk steps, chunks, ...), without the row of the final state."""
        return tensor[: self._steps].unflatten(0, (-1, self.settings.chunk_steps)).transpose(0, 1).flatten(1, 2)

    @torch.no_grad()
    def _run_critics(self, rollout: Tensors) -> tuple[Tensors, Tensors, Tensors]:
        """Each critic's values along the rollout, its recurrent state as each chunk starts, and that at the end."""
        values: defaultdict[str, list[Tensor]] = defaultdict(list)
        states = {name: [state] for name, state in self._carried.items()}
        # The last piece is the final state alone.
        for first in range(0, self._steps + 1, self.settings.chunk_steps):
            piece = {name: tensor[first : first + self.settings.chunk_steps] for name, tensor in rollout.items()}
            graph = self._graph(piece)
            for name, history in states.items():
                outputs, state = self.networks[name](graph, piece.get("z"), history[-1])
                values[name].append(outputs)
                history.append(state)
        return (
            {name: torch.cat(pieces) for name, pieces in values.items()},
            {name: torch.cat(history[:-2]) for name, history in states.items()},
            {name: history[-2] for name, history in states.items()},
        )

    def _learn(self, minibatch: Tensors, starts: Tensors, noise: Tensor) -> Tensors:
        """One gradient step of every network."""
        settings = self.settings
        graph, z = self._graph(minibatch), minibatch.get("z")

        distribution = TanhNormal(self.networks["policy"](graph, z, starts["policy"])[0])
        log_ratio = distribution.log_prob(minibatch["action"]) - minibatch["log_prob"]
        ratio = log_ratio.exp()
        entropy = distribution.entropy(noise).mean()
        entropy_coef = settings.entropy_coef * (1 - self._progress(settings.entropy_decay_updates))
        loss = clipped_surrogate(ratio, self.advantage(minibatch), settings.clip) - entropy_coef * entropy
        metrics = self._descend("policy", loss, settings.policy_lr)
        ratio = ratio.detach()
        self.after_policy_step(minibatch, ratio)

        for name in self._carried:
            values = self.networks[name](graph, z, starts[name])[0]
            assert values.shape == minibatch[name].shape
            metrics |= self._descend(name, 0.5 * nn.functional.mse_loss(values, minibatch[name]), settings.critic_lr)
        return metrics | {"entropy": entropy, "log_ratio": log_ratio}

    def standardized(self, advantages: Tensor, axes: tuple[int, ...] = (0,)) -> Tensor:
        """With zero mean and unit spread over an episode's `axes`, or over all, as `standardize_over` says."""
        whole = self.settings.standardize_over == "rollout"
        return standardize(advantages, tuple(range(advantages.ndim)) if whole else axes)

    def advantage(self, minibatch: Tensors) -> Tensor:
        """The advantage for one policy step. `minibatch` holds chunks of the rollout and of all that `targets` gave."""
        return minibatch["advantage"]

    def after_policy_step(self, minibatch: Tensors, ratio: Tensor) -> None:
        """For what else learns at the policy's pace."""

    def _progress(self, updates: int | None) -> float:
        return min(self._updates / updates, 1) if updates else 0

    def _descend(self, name: str, loss: Tensor, learning_rate: float) -> Tensors:
        optimiser = self._optimisers[name]
        gradients = torch.autograd.grad(loss, optimiser.parameters, materialize_grads=True)
        norm = optimiser.step(gradients, learning_rate * (1 - 0.9 * self._progress(self.settings.lr_decay_updates)))
        return {f"{name}_loss": loss, f"{name}_gradient_norm": norm}

    def _summarise(self, log: dict[str, list[Tensor]]) -> Tensors:
        """One number under each name, still on the device."""
        log_ratios = log.pop("log_ratio")
        log_ratio = torch.cat(log_ratios, dim=1)
        series = {name: torch.stack(values) for name, values in log.items()}
        norms = torch.cat([series[f"{name}_gradient_norm"] for name in self.networks])
        return {
            "first_ratio_error": log_ratios[0].expm1().abs().max(),
            "skipped_steps": (~norms.isfinite()).float().sum(),
            "kl": (log_ratio.expm1() - log_ratio).mean(),
            "clipped_share": (log_ratio.expm1().abs() > self.settings.clip).float().mean(),
            **{name: values.mean() for name, values in series.items()},
        }

    def _metrics(self, batch: rlx.Batch, log: dict[str, list[Tensor]]) -> dict[str, float]:
        summary = self._summarise(log)
        metrics = {
            "cost": -batch.reward.sum(axis=1).mean(),
            "safety_rate": (batch.info["constraints"].max(axis=1) <= 0).all(axis=2).mean(),
            # The update's only wait for the device.
            **dict(zip(summary, torch.stack(list(summary.values())).tolist(), strict=True)),
        }
        means = np.array(list(metrics.values()), np.float64)
        self.group.average(means)
        return dict(zip(metrics, means.tolist(), strict=True))

    def state_dict(self) -> rlx.State:
        return {
            "weights": to_state(self._modules.state_dict()),
            "optimizers": {name: adam.state_dict() for name, adam in self._optimisers.items()},
            "carried": to_state(self._carried),
            "updates": self._updates,
            "rng": self._rng.bit_generator.state,
        }

    def load_weights(self, state: rlx.State) -> None:
        load_tensors(self._modules.state_dict(), state.get("weights", {}))

    def load_state_dict(self, state: rlx.State) -> None:
        self.load_weights(state)
        load_tensors(self._carried, state["carried"])
        for name, moments in state["optimizers"].items():
            self._optimisers[name].load_state_dict(moments)
        self._updates = state["updates"]
        self._rng.bit_generator.state = state["rng"]
