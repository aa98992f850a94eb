"""Recurrent multi-agent PPO. An algorithm adds its critics and its rule for the advantage."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx_defmarl._actors import TeamActor
from rlx_defmarl._advantages import Ends, standardize
from rlx_defmarl._constraints import ConstraintShaper
from rlx_defmarl._distribution import TanhNormal
from rlx_defmarl._graph import GraphTransformer
from rlx_defmarl._member import Member
from rlx_defmarl._nearest import NearestEncoder, check_view
from rlx_defmarl._networks import MakeEncoder, Network, Role
from rlx_defmarl._rollouts import Rollouts, ends_early
from rlx_defmarl._rollouts import Tensors as Tensors
from rlx_defmarl.settings import TeamPpoSettings
from rlx_protocols import TeamSpec
from rlx_toolkit import Blueprint, Checkpointed, Trained, clipped_loss, decay_rates, to_numbers
from rlx_toolkit.torch_tools import load_tensors, resolve_device, seeded, to_state


def team_of(env: rlx.EnvSpec, user: str = "this agent") -> TeamSpec:
    """The env's team, or a refusal in the name of `user`."""
    if env.team is None or not env.team.constraints or not {"nodes", "edges"} <= env.groups.keys():
        raise rlx.InputError(f"{user} needs an env with a team, constraints and a graph, such as target")
    if env.episode_steps is None:
        raise rlx.InputError(f"{user} needs an env whose episodes have a limit, `episode_steps`")
    return env.team


class TeamPpo(Checkpointed, rlx.Agent):
    """One policy for all agents. Subclasses give `critics` and `targets`, and may replace `encoder`."""

    Settings: ClassVar[type[TeamPpoSettings]] = TeamPpoSettings
    encoder: ClassVar[MakeEncoder] = GraphTransformer
    reads_z: ClassVar[bool] = False
    """Whether the networks take a budget, which the explorer then gives as the extra `z`."""
    takes_early_ends: ClassVar[bool] = False
    """Whether `targets` allows for episodes that end within a rollout, by passing `ends` on to its returns."""
    checkpointed: ClassVar[tuple[str, ...]] = ("_carried", "_updates", "_rng")

    @classmethod
    @abstractmethod
    def critics(cls, settings: Any, team: TeamSpec) -> dict[str, Role]:
        """The critics, by name."""

    @abstractmethod
    def targets(self, rollout: Tensors, values: Tensors) -> Tensors:
        """A target under each critic's name, and the `advantage`, (steps, environments, agents), as a cost.

        `rollout` has the scaled `reward` and the `constraints`. `values` holds each critic's outputs,
        (steps + 1, environments, rows, outputs).
        """

    @classmethod
    def _networks(cls, settings: TeamPpoSettings, env: rlx.EnvSpec) -> dict[str, Network]:
        team, shape = team_of(env), settings.network
        outputs = 2 * env.action_space.shape[-1]
        policy = Role(layers=shape.policy_layers, outputs=outputs, reads_z=cls.reads_z, is_policy=True)
        node_size = env.groups["nodes"].shape[-1]
        if shape.nearest and cls.encoder is not GraphTransformer:
            raise rlx.InputError("agent.network.nearest: it would replace this agent's own encoder; set it to null")
        if shape.nearest:
            check_view(shape, team, node_size, env.action_space.shape[-1])
        encoder = NearestEncoder if shape.nearest else cls.encoder
        return {
            name: Network(role, encoder(node_size, team.edge_size, role.layers, shape), shape)
            for name, role in {"policy": policy, **cls.critics(settings, team)}.items()
        }

    @staticmethod
    def _rollout_steps(settings: TeamPpoSettings, env: rlx.EnvSpec) -> int:
        assert env.episode_steps is not None
        steps = settings.rollout_steps or env.episode_steps
        if env.episode_steps % steps and steps % env.episode_steps:
            raise rlx.InputError(f"agent.rollout_steps: {steps} does not divide an episode's {env.episode_steps} steps")
        if steps % settings.chunk_steps:
            raise rlx.InputError(
                f"agent.chunk_steps: {settings.chunk_steps} does not divide a rollout's {steps} steps; "
                f"set it to {math.gcd(steps, settings.chunk_steps)}, or to another divisor"
            )
        chunks = env.num_envs * steps // settings.chunk_steps
        if settings.minibatches > chunks:
            raise rlx.InputError(
                f"agent.minibatches: {settings.minibatches} is more than the {chunks} chunks of a rollout; "
                "lower it or raise env.num_envs"
            )
        return steps

    @classmethod
    def plan(cls, settings: Any, env: rlx.EnvSpec) -> rlx.AgentSpec:
        agents = team_of(env).num_agents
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
        self.settings, self.team, self.group = settings, team_of(env), context.group
        self.device = resolve_device(context.device)
        self._num_envs, self._steps = env.num_envs, self._rollout_steps(settings, env)
        weights_seed, update_seed, self._explorer_seed = np.random.SeedSequence(context.seed).spawn(3)
        self._rng = np.random.default_rng(update_seed)
        with seeded(int(weights_seed.generate_state(1)[0])):
            networks: dict[str, Any] = self._networks(settings, env)
            for network in networks.values():
                network.initialise()
        self._trained, generator = {}, torch.Generator(self.device)
        for name, network in networks.items():
            lr = settings.policy_lr if name == "policy" else settings.critic_lr
            blueprint = Blueprint(network, lr, 0, settings.max_grad_norm, skips_non_finite=True)
            self._trained[name] = Trained(blueprint, generator, self.group)
        self.networks: dict[str, Any] = {name: trained.online for name, trained in self._trained.items()}
        self._updates, rate = 0, 1 / (self._num_envs * self._steps)
        self._lr_updates = context.budget.length(settings.lr_decay_updates, rate)
        self._entropy_updates = context.budget.length(settings.entropy_decay_updates, rate)
        self._shaper = ConstraintShaper(len(self.team.constraints), self.group)
        self._rollouts = Rollouts(settings, self.team, self.networks, self._num_envs, self._steps)
        # Where a rollout is shorter than an episode, the critics go on from these recurrent states.
        critics = {name: network for name, network in self.networks.items() if name != "policy"}
        self._carried = {name: each.blank_state(env.num_envs, self.team.num_agents) for name, each in critics.items()}

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return TeamActor(self.networks["policy"], self.team, self._num_envs, np.random.default_rng(self._explorer_seed))

    def actor(self, num_envs: int) -> rlx.Actor:
        return TeamActor(self.networks["policy"], self.team, num_envs, None)

    def member_for_export(self) -> Member:
        return Member(self.networks["policy"], self.team, self.settings.network)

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
        if ends_early(batch) and not self.takes_early_ends:
            raise rlx.RunError("an episode ended early, and this agent's `targets` does not allow for that")
        decay_rates(self._trained.values(), self._updates, self._lr_updates)
        rollout = self.read(batch)
        policy_starts = rollout.pop("policy_state")[:: settings.chunk_steps].flatten(0, 1)
        finals = {name.removeprefix("next_"): rollout.pop(name) for name in list(rollout) if name.startswith("next_")}
        # The rows of each chunk, (chunk steps, chunks), in a tensor whose steps and environments are one axis.
        rows = torch.arange(self._steps * self._num_envs, device=self.device)
        rows = rows.view(-1, settings.chunk_steps, self._num_envs).transpose(0, 1).flatten(1)
        log: defaultdict[str, list[Tensor]] = defaultdict(list)

        for _ in range(settings.epochs):
            values, starts, ends = self._rollouts.run_critics(rollout, finals, self._carried)
            starts["policy"] = policy_starts
            if settings.chunk_start == "zero":
                starts = {name: torch.zeros_like(state) for name, state in starts.items()}
            table = {name: tensor.flatten(0, 1) for name, tensor in (rollout | self.targets(rollout, values)).items()}
            order = self._rollouts.tensor(self._rng.permutation(len(policy_starts))).long()
            noise = self._rollouts.tensor(self._rng.standard_normal((*rows.shape, *batch.action.shape[2:]), np.float32))
            parts = order.tensor_split(settings.minibatches), noise.tensor_split(settings.minibatches, dim=1)
            for chosen, entropy_noise in zip(*parts, strict=True):
                picked, shape = rows.index_select(1, chosen).flatten(), entropy_noise.shape[:2]
                minibatch = {name: tensor.index_select(0, picked).unflatten(0, shape) for name, tensor in table.items()}
                first_states = {name: state.index_select(0, chosen) for name, state in starts.items()}
                for name, value in self._learn(minibatch, first_states, entropy_noise).items():
                    log[name].append(value.detach())

        going_on = self._rollouts.tensor(~batch.truncated[:, -1]).view(-1, 1, 1)
        self._carried = {name: torch.where(going_on, state, 0) for name, state in ends.items()}
        self._updates += 1
        cost, is_safe = -batch.reward.sum(axis=1), (batch.info["constraints"].max(axis=1) <= 0).all(axis=2)
        metrics = {"cost": cost.mean(), "safety_rate": is_safe.mean(), **to_numbers(self._summarise(log))}
        means = np.array(list(metrics.values()), np.float64)
        self.group.average(means)
        return dict(zip(metrics, means.tolist(), strict=True))

    def read(self, batch: rlx.Batch) -> Tensors:
        """The rollout with time first. `nodes`, `edges` and `z` have one more row, for the state that it ended in.

        If an episode ended early, there are also `ended`, `terminated`, and what each step led to, as `next_nodes`,
        `next_edges` and `next_z`.
        """
        return self._rollouts.read(batch, self._shaper(batch.info["constraints"]))

    def ends(self, rollout: Tensors, values: Tensors, name: str, terminal: Tensor | float = 0.0) -> Ends | None:
        """For the returns of the critic `name`, if an episode ended early. `terminal` follows a termination."""
        if "ended" not in rollout:
            return None
        terminated = rollout["terminated"][:, :, None, None]
        return Ends(rollout["ended"], torch.where(terminated, terminal, values[f"{name}_final"]))

    def _learn(self, minibatch: Tensors, starts: Tensors, noise: Tensor) -> Tensors:
        """One gradient step of every network."""
        settings = self.settings
        graph, z, ended = self._rollouts.graph(minibatch), minibatch.get("z"), minibatch.get("ended")

        distribution = TanhNormal(self.networks["policy"](graph, z, starts["policy"], ended)[0])
        log_ratio = distribution.log_prob(minibatch["action"]) - minibatch["log_prob"]
        ratio = log_ratio.exp()
        entropy = distribution.entropy(noise).mean()
        progress = min(self._updates / self._entropy_updates, 1) if self._entropy_updates else 0
        # The advantage is a cost: above zero means worse than expected.
        loss = clipped_loss(ratio, -self.advantage(minibatch), settings.clip)
        metrics = self._descend("policy", loss - settings.entropy_coef * (1 - progress) * entropy)
        self.after_policy_step(minibatch, ratio.detach())

        for name in self._carried:
            values = self.networks[name](graph, z, starts[name], ended)[0]
            assert values.shape == minibatch[name].shape
            metrics |= self._descend(name, 0.5 * nn.functional.mse_loss(values, minibatch[name]))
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

    def _descend(self, name: str, loss: Tensor) -> Tensors:
        trained = self._trained[name]
        # Some parameters, such as the bias of an attention key, have no effect and so get no gradient.
        norm: Any = trained.apply(torch.autograd.grad(loss, trained.parameters, materialize_grads=True))
        return {f"{name}_loss": loss, f"{name}_gradient_norm": norm}

    def _summarise(self, log: dict[str, list[Tensor]]) -> Tensors:
        """One number under each name, still on the device, from what each gradient step gave."""
        log_ratio = torch.cat(log["log_ratio"], dim=1)
        series = {name: torch.stack(values) for name, values in log.items() if name != "log_ratio"}
        norms = torch.cat([series[f"{name}_gradient_norm"] for name in self.networks])
        return {
            "first_ratio_error": log["log_ratio"][0].expm1().abs().max(),
            "skipped_steps": (~norms.isfinite()).float().sum(),
            "kl": (log_ratio.expm1() - log_ratio).mean(),
            "clipped_share": (log_ratio.expm1().abs() > self.settings.clip).float().mean(),
            **{name: values.mean() for name, values in series.items()},
        }

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {
            "weights": to_state(nn.ModuleDict(self.networks).state_dict()),
            "optimizers": {name: trained.optimizer_state() for name, trained in self._trained.items()},
            "constraint_scales": self._shaper.scales,
        }

    def load_weights(self, state: rlx.State) -> None:
        load_tensors(nn.ModuleDict(self.networks).state_dict(), state.get("weights", {}))
        self._shaper.scales = np.broadcast_to(state["constraint_scales"], self._shaper.scales.shape).copy()

    def load_state_dict(self, state: rlx.State) -> None:
        self.load_weights(state)
        super().load_state_dict(state)
        for name, trained in self._trained.items():
            trained.load_optimizer_state(state["optimizers"][name])
