from pydantic import Field, PositiveFloat, PositiveInt

import rlx


class PpoSettings(rlx.Settings):
    """PPO with a Gaussian policy."""

    width: PositiveInt = 64
    """Units in each of a network's two hidden layers."""
    rollout_steps: PositiveInt = 64
    """Steps of every environment between two updates."""
    epochs: PositiveInt = 8
    """Passes over a rollout."""
    batch_size: PositiveInt = 512
    """Transitions in a gradient step."""
    lr: PositiveFloat = 1e-3
    """Adam's learning rate."""
    discount: float = Field(0.99, ge=0, lt=1)
    """What a reward one step later is worth."""
    trace_decay: float = Field(0.95, ge=0, le=1)
    """The lambda of generalised advantage estimation."""
    clip: PositiveFloat = 0.2
    """How far from 1 the ratio of an action's new and old probability may go and still count."""
