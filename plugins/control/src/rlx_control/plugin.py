"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    return [
        rlx.Offer(
            name,
            f"rlx_control._envs:{name.title()}",
            f"The {name} of DeepMind Control, with reward tasks",
            f"rlx_control.settings:{name.title()}Settings",
        )
        for name in ("walker", "cheetah")
    ]
