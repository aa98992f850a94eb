"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    summary = "Any registered Gymnasium env with continuous actions"
    return [rlx.Offer("gymnasium", "rlx_gym._env:GymnasiumEnv", summary, "rlx_gym.settings:GymnasiumSettings")]


@rlx.hookimpl
def rlx_evaluators() -> list[rlx.Offer]:
    summary = "The mean return of whole episodes, for any env and agent"
    return [rlx.Offer("returns", "rlx_gym._returns:Returns", summary, "rlx_gym.settings:ReturnsSettings")]
