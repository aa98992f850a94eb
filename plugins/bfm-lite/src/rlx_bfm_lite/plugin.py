"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    summary = "A promptable policy for legged robots with a fixed B, which learns to walk on a laptop"
    return [rlx.Offer("bfm_lite", "rlx_bfm_lite:BFMLite", summary, "rlx_bfm_lite.settings:BFMLiteSettings")]
