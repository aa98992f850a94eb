"""What this plugin offers."""

import rlx


def _offer(name: str, class_name: str, summary: str) -> rlx.Offer:
    return rlx.Offer(name, f"rlx_defmarl:{class_name}", summary, f"rlx_defmarl.settings:{class_name}Settings")


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    return [
        _offer("defmarl", "DefMarl", "Def-MARL: a team minimises its cost and no agent violates a constraint"),
        _offer("informarl", "InforMarl", "Multi-agent PPO on a graph, with violations as a penalty"),
        _offer("mappo_lagrangian", "MappoLagrangian", "Multi-agent PPO on a graph, with a multiplier per constraint"),
    ]


@rlx.hookimpl
def rlx_evaluators() -> list[rlx.Offer]:
    return [_offer("safety", "Safety", "Safety rate and task cost of a team, on fixed starts")]


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_defmarl._migrations import Format2

    return [Format2()]
