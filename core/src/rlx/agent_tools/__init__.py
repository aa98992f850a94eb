"""The parts from which this project's agents are built, for yours too. Importing it imports PyTorch.

`TorchAgent` is the place to start: it trains the `Network`s that a subclass describes in `Blueprint`s.
"""

from rlx.agent_tools._actors import PolicyActor, PromptFollower
from rlx.agent_tools._agent import Metrics, TorchAgent, detached, to_numbers
from rlx.agent_tools._layers import Layers, Shortcut
from rlx.agent_tools._networks import Groups, Inputs, Network, perturb, to_sphere, to_tensor, to_tensors
from rlx.agent_tools._normalizer import ObsNormalizer
from rlx.agent_tools._recent import RecentRows
from rlx.agent_tools._trained import Blueprint, Trained, decay_rates, descend, uses_bfloat16

__all__ = [
    "Blueprint",
    "Groups",
    "Inputs",
    "Layers",
    "Metrics",
    "Network",
    "ObsNormalizer",
    "PolicyActor",
    "PromptFollower",
    "RecentRows",
    "Shortcut",
    "TorchAgent",
    "Trained",
    "decay_rates",
    "descend",
    "detached",
    "perturb",
    "to_numbers",
    "to_sphere",
    "to_tensor",
    "to_tensors",
    "uses_bfloat16",
]
