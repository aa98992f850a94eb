"""Settings of the agents and the evaluator. docs/defmarl.md lists where the defaults depart from the authors'."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

import rlx


class NetworkSettings(rlx.Settings):
    """The shape of the policy and the critics, which share no weights."""

    nearest: Annotated[PositiveInt | Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None, rlx.Fixed()] = (
        None
    )
    """In place of the graph layers, show an agent this many of the nearest nodes of each kind, relative to itself.

    A list gives a number for each kind. In the particle tasks the kinds are obstacles, goals or landmarks, and agents.
    """
    reach: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """With `nearest`, the unit of length. It should be about the size of the arena."""
    clip_lengths: Annotated[bool, rlx.Fixed()] = True
    """With `nearest`, whether a node further away than `reach` is shown at that distance."""
    facing: Annotated[NonNegativeInt | None, rlx.Fixed()] = None
    """With `nearest`, the kind of node, counted from 0, towards the nearest of which an agent turns its view.

    Its action is turned back, so what it learns in one direction holds in all. Actions must be vectors in the plane.
    """
    positions: Annotated[bool, rlx.Fixed()] = False
    """With `nearest`, whether an agent is also shown where it and the nearest node of each kind are, as walls need."""
    value_scale: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """Factor on the output of the team's critic. Near the size of the discounted cost, it makes the critic precise."""
    last_reward: bool = False
    """Whether the team's critic also reads the reward of the step before, which shows it what no agent can see."""
    policy_layers: PositiveInt = 2
    """Graph layers of the policy. Each lets an agent use what lies one hop further."""
    value_layers: PositiveInt = 2
    """Graph layers of the team's critic."""
    constraint_layers: PositiveInt = 1
    """Graph layers of the agents' constraint critic."""
    heads: PositiveInt = 3
    """Attention heads, each as wide as its layer."""
    message_width: PositiveInt = 32
    """Width of the graph layers before the last."""
    graph_width: PositiveInt = 64
    """Width of the last graph layer."""
    edge_scale: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """Factor on the edge features. Above 1, small distances stand out sooner in training."""
    width: PositiveInt = 64
    """Width of the two dense layers and of the recurrent layers."""
    rnn: Literal["gru", "lstm", "none"] = "gru"
    """The kind of recurrent layer."""
    rnn_layers: PositiveInt = 1
    """How many recurrent layers."""


class TeamPpoSettings(rlx.Settings):
    """What Def-MARL and its baselines have in common. An update learns from one rollout of every environment."""

    network: NetworkSettings = NetworkSettings()
    """The shape of the networks."""
    rollout_steps: PositiveInt | None = None
    """Steps between updates, which must divide the episode's length or be a multiple of it. By default one episode."""
    chunk_steps: PositiveInt = 16
    """Steps through which gradients flow back in time. It must divide the rollout's length."""
    chunk_start: Literal["stored", "zero"] = "stored"
    """The recurrent state at the start of a chunk: the one met in the rollout, or zero as in the authors' program."""
    epochs: PositiveInt = 1
    """Passes over each rollout. The targets are computed afresh before each."""
    minibatches: PositiveInt = 1
    """Gradient steps per epoch, among which the chunks are dealt out at random."""
    policy_lr: PositiveFloat = 3e-4
    """Adam's learning rate for the policy."""
    critic_lr: PositiveFloat = 1e-3
    """Adam's learning rate for the critics."""
    lr_decay_updates: rlx.Updates | None = None
    """Updates, or a share of the run such as `100%`, over which both rates fall linearly to a tenth. Null is never."""
    max_grad_norm: PositiveFloat = 2.0
    """Each network's gradient is scaled down to this norm."""
    discount: float = Field(0.99, gt=0, le=1)
    """Discount per step."""
    trace_decay: float = Field(0.95, ge=0, le=1)
    """The lambda of generalised advantage estimation."""
    standardize_over: Literal["episode", "rollout"] = "episode"
    """Whether advantages get unit spread in each episode, or over all together, where a collision keeps its weight."""
    clip: PositiveFloat = 0.25
    """How far from 1 the probability ratio may go before the loss clips it."""
    entropy_coef: NonNegativeFloat = 0.01
    """Weight of the policy's entropy in its loss."""
    entropy_decay_updates: rlx.Updates | None = None
    """Updates, or a share of the run, over which that weight falls linearly to zero. By default it is constant."""
    reward_scale: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """Factor on the reward in learning, to bring discounted returns near the size of the constraints, about 1."""


class DefMarlSettings(TeamPpoSettings):
    """Def-MARL. The budget z is the task cost that the team may still spend, after `reward_scale`."""

    z_min: float | None = None
    """The smallest budget. By default minus the task's best return. A stored run keeps the range it trained with."""
    z_max: float | None = None
    """The largest budget. By default minus the task's worst return."""
    z_min_share: float = Field(0.3, ge=0, le=1)
    """Share of training episodes that start at `z_min`."""
    z_max_share: float = Field(0.2, ge=0, le=1)
    """Share of training episodes that start at `z_max`. The rest start anywhere in the range."""
    z_each_rollout: bool = False
    """Whether each rollout draws new budgets, as episodes do. In a long episode z soon sticks to an end."""
    discount_to_max: bool = True
    """Whether a constraint's return is discounted towards the agent's worst constraint, or towards itself."""
    z_choice: Literal["search", "min", "max"] = "search"
    """Outside training, each agent searches for its smallest safe budget, or all keep to one end of the range."""
    safety_margin: NonNegativeFloat | tuple[NonNegativeFloat, ...] = 0.4
    """The paper's xi: a budget counts as safe if the constraint critic is at least this far below zero.

    Safe values start at -0.5, so a margin of 0.8 asks for a clearance of 0.3 in the constraint's own units.
    A list has a margin for each constraint.
    """
    consensus: Literal["none", "neighbours", "global"] = "none"
    """Whether an agent keeps its budget, or takes the largest in its connected group or in the team."""


class InforMarlSettings(TeamPpoSettings):
    """InforMARL with a penalty."""

    penalty: NonNegativeFloat = 0.0
    """Weight of the violations, summed over agents and constraints, in the reward. The paper tries 0.02, 0.1, 0.5."""


class MappoLagrangianSettings(TeamPpoSettings):
    """MAPPO-Lagrangian."""

    multiplier: NonNegativeFloat = 0.78
    """The first value of every multiplier."""
    multiplier_lr: NonNegativeFloat = 1e-7
    """Step size of the multipliers. At the default they hardly move; the paper also tries 3e-3."""


class SafetySettings(rlx.Settings):
    """Runs the deterministic policy from starts that are the same in every evaluation and every run."""

    episodes: PositiveInt = 32
    """Episodes in an evaluation."""
    num_envs: PositiveInt = 32
    """Episodes run together, fewer if they would hold over 1024 agents. Ranks share the batches out."""
    seed: NonNegativeInt = 2025
    """With `num_envs`, it fixes the starts."""
    env: Annotated[dict[str, Any], rlx.Code()] = Field(default={})
    """Settings of the env to replace while scoring, such as `{episode_steps: 128}` after shorter training episodes."""
    extremes: bool = False
    """Whether to score Def-MARL also with the budget held at `z_min` and at `z_max`."""
    video: bool = False
    """Whether to film the first episode with a violation, or else the first, as `episode.gif`."""
