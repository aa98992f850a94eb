"""What this plugin offers. Every rlx command loads this file, so it imports nothing heavy."""

import rlx

REQUIRES_CORE = ">=0.1"


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    summary = "Proximal policy optimisation for continuous actions"
    return [rlx.Offer("tiny_ppo", "rlx_tiny_ppo.agent:PpoAgent", summary, "rlx_tiny_ppo.settings:PpoSettings")]
