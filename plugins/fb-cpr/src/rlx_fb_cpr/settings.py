"""The settings that FB-CPR adds to FB."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from rlx_fb import FBSettings, ForwardSettings, NetworkSettings, Share


class CriticSettings(ForwardSettings):
    """An ensemble shaped like F, with one output."""

    tau: Share = 0.005
    """How far the target moves at each update."""
    pessimism: NonNegativeFloat = 0.5
    """Weight of the ensemble's disagreement in the target. With two members, 0.5 takes the smaller."""
    discount: Annotated[float, Field(ge=0, lt=1)] | None = None
    """A discount of its own. Null means the agent's, as in the papers."""
    every: PositiveInt = 1
    """It learns in one of this many updates."""


class DiscriminatorSettings(NetworkSettings):
    """The discriminator D(s, z)."""

    layers: PositiveInt = 2
    """Hidden layers."""
    weight_decay: NonNegativeFloat = 0.0
    """Adam's weight decay."""
    ignored: dict[str, tuple[NonNegativeInt, ...]] | None = None
    """Columns that it reads as zero, by group. Null means those that the env's demonstrations cannot record."""
    gp_coef: NonNegativeFloat = 10.0
    """Weight of the gradient penalty."""
    every: PositiveInt = 1
    """It learns in one of this many updates."""


class FBCPRSettings(FBSettings):
    """FB with conditional policy regularisation."""

    critic: CriticSettings = CriticSettings()
    """The critic of the discriminator's reward."""
    discriminator: DiscriminatorSettings = DiscriminatorSettings()
    """D(s, z): tells the demonstrations of a task from the agent's attempts."""

    expert_window: PositiveInt = 1
    """Consecutive expert frames that share one task vector. It must divide batch_size."""
    p_expert: Share = 0.0
    """Share of training tasks that are the code of an expert window."""
    p_relabel: Share = 1.0
    """Share of rows trained with a new task instead of the one they were collected with."""
    reg_coef: NonNegativeFloat = 1.0
    """Weight of the discriminator's critic in the actor's loss."""
    scale_reg: bool = True
    """Multiply the critics' weights by the mean size of F . z."""

    expert_rollout_share: Share = 0.0
    """Share of the exploring environments that try to track a demonstration."""
    expert_rollout_steps: PositiveInt = 250
    """Env steps in such an attempt, which are frames of the clip."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.batch_size % self.expert_window:
            raise ValueError(f"expert_window ({self.expert_window}) must divide batch_size ({self.batch_size})")
        if self.practice and self.expert_rollout_share:
            raise ValueError("practice chooses the motions to track, so expert_rollout_share must be 0")
        if self.p_goal + self.p_expert > 1 + 1e-9:
            raise ValueError(f"p_goal ({self.p_goal}) and p_expert ({self.p_expert}) must add up to at most 1")
        return self
