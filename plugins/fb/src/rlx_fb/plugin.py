"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    summary = "Forward-backward representations: one policy for every reward, learned with none"
    with_novelty = "FB on data from a policy that seeks novelty, by random network distillation"
    with_frontier = "FB that explores by novelty, with tasks from the most extreme stretches of its replay"
    return [
        rlx.Offer("fb", "rlx_fb:FB", summary, "rlx_fb.settings:FBSettings"),
        rlx.Offer("fb_frontier", "rlx_fb:FBFrontier", with_frontier, "rlx_fb.settings:FBFrontierSettings"),
        rlx.Offer("fb_rnd", "rlx_fb:FBRND", with_novelty, "rlx_fb.settings:FBRNDSettings"),
    ]
