"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_evaluators() -> list[rlx.Offer]:
    summary = "Prompts the agent with each demonstration and scores how well it follows"
    return [rlx.Offer("tracking", "rlx_emd._tracking:Tracking", summary, "rlx_emd.settings:TrackingSettings")]


@rlx.hookimpl
def rlx_prioritizers() -> list[rlx.Offer]:
    return [rlx.Offer("emd", "rlx_emd._prioritizer:EMDPrioritizer", "Draws badly tracked clips more often")]
