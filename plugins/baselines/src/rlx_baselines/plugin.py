"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    sac = "Soft actor-critic: learns the env's reward from a replay"
    ppo = "Proximal policy optimisation: learns the env's reward from fresh rollouts"
    return [
        rlx.Offer("sac", "rlx_baselines:SAC", sac, "rlx_baselines.settings:SACSettings"),
        rlx.Offer("ppo", "rlx_baselines:PPO", ppo, "rlx_baselines.settings:PPOSettings"),
        rlx.Offer("random", "rlx_baselines:Random", "Takes uniformly random actions, and learns nothing"),
    ]
