"""The settings of SAC and PPO. Sizes and rates default to those of the papers; the recipes choose quicker ones."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

import rlx


class BaselineSettings(rlx.Settings):
    """What both agents have."""

    inputs: Annotated[Annotated[tuple[str, ...], Field(min_length=1)] | None, rlx.Fixed()] = None
    """The observation groups that the networks read, each flattened. Null means all."""
    normalize_obs: Annotated[bool, rlx.Fixed()] = True
    """Standardize observations with running statistics, and clip them to 10 deviations."""
    layers: PositiveInt = 2
    """Hidden layers in each network."""
    lr: NonNegativeFloat = 3e-4
    """Adam's learning rate."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.99
    """Discount per transition."""


class SACSettings(BaselineSettings):
    """Soft actor-critic."""

    width: PositiveInt = 256
    """Units in a hidden layer."""
    layer_norm: bool = False
    """Normalise each hidden layer of the critics. Not in the paper."""
    batch_size: Annotated[int, Field(ge=2)] = 256
    """Transitions per update, in each process."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.005
    """How far the critics' targets move at each update."""
    return_steps: Annotated[int, Field(ge=1, le=100)] = 1
    """Rewards summed before a target bootstraps. Above 1 it needs the buffer `trajectories`. Not in the paper."""
    initial_temperature: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """The weight of the policy's entropy at the start. It is then learned."""
    target_entropy: float = -1.0
    """The entropy, per number in an action, that the temperature is tuned to keep."""
    warmup_steps: NonNegativeInt = 1000
    """Transitions taken with random actions before the first update, in each process."""
    updates_per_step: PositiveFloat = 1.0
    """Updates for each transition that a process collects."""
    actor_every: PositiveInt = 1
    """The policy and the temperature learn in one of this many updates. Not in the paper."""


class PPOSettings(BaselineSettings):
    """Proximal policy optimisation with a Gaussian policy."""

    width: PositiveInt = 64
    """Units in a hidden layer."""
    rollout_steps: Annotated[int, Field(ge=2)] = 128
    """Steps of every environment between two updates."""
    epochs: PositiveInt = 10
    """Passes over a rollout."""
    batch_size: PositiveInt = 64
    """The most transitions in a gradient step, in each process. A rollout is split evenly."""
    trace_decay: Annotated[float, Field(ge=0, le=1)] = 0.95
    """The lambda of generalised advantage estimation."""
    clip: PositiveFloat = 0.2
    """How far from 1 the ratio of an action's new and old probability may go and still count."""
    initial_std: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """The deviation of the actions at the start. It is then learned."""
    value_coef: NonNegativeFloat = 0.5
    """Weight of the squared error of the standardized value."""
    entropy_coef: NonNegativeFloat = 0.0
    """Weight of the policy's entropy."""
    max_grad_norm: PositiveFloat | None = 0.5
    """Clips the gradient of the policy and the value together."""
