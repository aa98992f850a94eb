"""What this plugin offers."""

import rlx

_TASKS = (
    ("safe_cheetah", "SafeCheetah", "Safe HalfCheetah 2x3: two legs run behind a moving wall"),
    ("safe_coupled_cheetah", "SafeCoupledCheetah", "Safe Coupled HalfCheetah 4x3: two tied cheetahs run behind a wall"),
)


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    settings = "rlx_cheetahs.settings:CheetahSettings"
    return [rlx.Offer(name, f"rlx_cheetahs._envs:{task}", summary, settings) for name, task, summary in _TASKS]


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_cheetahs._migrations import Format2

    return [Format2()]
