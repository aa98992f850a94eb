"""What an update reads."""

from typing import Any

import torch

from rlx_protocols import SequenceSource
from rlx_toolkit import Sequences, to_tensor, to_tensors


class Replayed(Sequences):
    """n sequences of at most k transitions, half of them mirrored. `further` groups are read at their start only."""

    def __init__(self, agent: Any, replay: SequenceSource, further: tuple[str, ...]) -> None:
        n, k, device, mirrors = agent.settings.batch_size, agent.settings.return_steps, agent.device, agent.mirrors
        super().__init__(replay, n, k, device, mirrors)
        states, transitions, at_phase = self.states, self.transitions, agent.model.actor.at_phase
        ends, clocks = self.obs(agent.groups, states[[0, -1]]), self.read("obs.clock", states)
        # Of the first transition.
        self.first_obs = {name: both[0] for name, both in ends.items()} | self.obs(further, states[0])
        self.action, self.correction = self.read("action", states[0]), self.read("extras.correction", states[0])
        self.last_correction = self.read("extras.last_correction", states[0])
        # After the last.
        self.final_obs = {name: both[1] for name, both in ends.items()}
        self.final_z = at_phase(self.read("extras.next_z", transitions[-1]), clocks[-1])
        # Of each of the k + 1 states. Mirroring the code is quicker than mirroring its groups.
        unmirrored = to_tensors({name: replay.read(f"obs.{name}", states) for name in agent.code.groups}, device)
        self.b = mirrors["extras.z"](agent.code(unmirrored))
        # Of each of the k transitions.
        self.z = at_phase(self.read("extras.z", transitions), clocks[:-1])
        self.loads, self.terminated = self.read("obs.foot_load", states[1:]), self.read("terminated", transitions)
        self.aux = self.read("info.aux", transitions) if agent.env.aux_terms else torch.zeros(k, n, 0, device=device)
        self.mask = to_tensor(self.exists, device)
