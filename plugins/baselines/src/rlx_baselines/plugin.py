"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    sac = "Soft actor-critic: learns the env's reward from a replay"
    ppo = "Proximal policy optimisation: learns the env's reward from fresh rollouts"
    return [
        rlx.Offer("sac", "rlx_baselines._sac:SAC", sac, "rlx_baselines._settings:SACSettings"),
        rlx.Offer("ppo", "rlx_baselines._ppo:PPO", ppo, "rlx_baselines._settings:PPOSettings"),
        rlx.Offer("random", "rlx_baselines._random:Random", "Takes uniformly random actions, and learns nothing"),
    ]
