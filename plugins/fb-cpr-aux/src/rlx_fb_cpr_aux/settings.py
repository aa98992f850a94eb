"""The settings that FB-CPR-Aux adds to FB-CPR."""

from pydantic import Field, NonNegativeFloat

from rlx_fb_cpr import CriticSettings, FBCPRSettings


class FBCPRAuxSettings(FBCPRSettings):
    """FB-CPR with auxiliary rewards."""

    aux_critic: CriticSettings = CriticSettings()
    """The critic of the auxiliary reward."""

    aux_coef: NonNegativeFloat = 1.0
    """Weight of the auxiliary critic in the actor's loss."""
    aux_weights: dict[str, float] = Field(default_factory=dict)
    """Reward per unit of an auxiliary term, by name. Other terms keep the weight that the env suggests."""
    center_aux: bool = False
    """Subtract the running mean from the auxiliary reward."""
    scale_aux: bool = False
    """Divide the auxiliary reward by its running deviation."""
