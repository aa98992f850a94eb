"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    summary = "Forward-backward representations: one policy for every reward, learned with none"
    return [rlx.Offer("fb", "rlx_fb.agent:FB", summary, "rlx_fb.settings:FBSettings")]
