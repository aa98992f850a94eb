"""What this plugin offers."""

import rlx

_SETTINGS = "rlx_cheetahs.settings:CheetahSettings"


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    return [
        rlx.Offer(
            "safe_cheetah",
            "rlx_cheetahs.envs:SafeCheetah",
            "Safe HalfCheetah 2x3: two legs run behind a moving wall",
            _SETTINGS,
        ),
        rlx.Offer(
            "safe_coupled_cheetah",
            "rlx_cheetahs.envs:SafeCoupledCheetah",
            "Safe Coupled HalfCheetah 4x3: two tied cheetahs run behind a moving wall",
            _SETTINGS,
        ),
    ]


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_cheetahs._migrations import Format2

    return [Format2()]
