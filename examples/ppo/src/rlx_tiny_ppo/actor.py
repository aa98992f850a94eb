import numpy as np
import torch

import rlx
from rlx_tiny_ppo.networks import Networks


class PpoActor(rlx.Actor):
    """Takes the policy's mean, or with `explores` a sample."""

    def __init__(self, networks: Networks, seed: int, explores: bool) -> None:
        self.networks, self.explores = networks, explores
        self.rng = np.random.default_rng([seed, 1])

    @torch.no_grad()
    def act(self, obs: rlx.Obs) -> rlx.Decision:
        policy = self.networks.policy(self.networks.tensor(obs["state"]))
        action = policy.mean.cpu().numpy()
        if self.explores:
            action = self.rng.normal(action, policy.stddev.cpu().numpy()).astype(np.float32)
        return rlx.Decision(action.clip(-1, 1), extras={"unclipped": action})

    def state_dict(self) -> rlx.State:
        return {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self.rng.bit_generator.state = state["rng"]
