"""What this plugin offers."""

import rlx

_BUFFERS = {
    "transitions": "A ring of whole transitions, sampled uniformly",
    "trajectories": "A replay ring that stores each observation once, in about half the memory",
    "demonstrations": "Windows of the env's demonstrations, drawn by priority",
    "dataset": "The replay of an earlier run, or Minari or ExORL data, for offline training",
    "episodes": "One rollout of every environment, for on-policy agents",
}


@rlx.hookimpl
def rlx_buffers() -> list[rlx.Offer]:
    return [rlx.Offer(name, f"rlx_buffers:{name.capitalize()}", summary) for name, summary in _BUFFERS.items()]
