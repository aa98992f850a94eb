"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    summary = "FB-CPR with a second critic for the env's penalties (BFM-Zero)"
    return [rlx.Offer("fb_cpr_aux", "rlx_fb_cpr_aux:FBCPRAux", summary, "rlx_fb_cpr_aux.settings:FBCPRAuxSettings")]
