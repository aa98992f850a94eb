"""What an update reads."""

from dataclasses import dataclass

from torch import Tensor

from rlx_toolkit import Groups, return_weights


@dataclass(frozen=True)
class Steps:
    """The k transitions behind each of a batch's n rows. As published, k is 1."""

    b: Tensor
    """Of shape (k, n, d): B after each, with its gradient."""
    exists: Tensor
    """Of shape (k, n): 0 once the episode or the data has ended."""
    continues: Tensor
    """Of shape (k, n): 0 for a transition that terminates."""
    stays_up: Tensor | float = 1.0
    """Of shape (k, n): 0 for a fall that ends the return of F."""
    z: Tensor | None = None
    """Of shape (k + 1, n, d): the task in each state, if the rows keep the prompts that they were collected with."""

    def weights(self, discount: float, ends_at_fall: bool = False) -> tuple[Tensor, Tensor]:
        """The weight (k, n) of each transition's reward in the return, and that (n) of the last state's value."""
        return return_weights(self.exists, discount * self.continues * (self.stays_up if ends_at_fall else 1))


@dataclass(frozen=True)
class Replayed:
    """A batch on the agent's device, with normalised observations."""

    obs: Groups
    action: Tensor
    next_obs: Groups
    """After the last of `return_steps` transitions."""
    continues: Tensor
    """0 after a termination, and otherwise 1, even after a time-out."""
    b: Tensor
    """B(s'), with its gradient. Goal tasks and the FB loss share this pass."""
    raw_b_inputs: Tensor
    """What B read, before it was normalised."""
    stored: Groups
    """What else the agent asked the buffer to keep. `aux` has the terms of every step."""
    steps: Steps
    """Each transition up to `next_obs`."""
    b_obs: Groups
    """What B read, normalised."""

    def next_z(self, z: Tensor) -> Tensor:
        """The task in `next_obs`, given that in `obs`."""
        return z if self.steps.z is None else self.steps.z[-1]
