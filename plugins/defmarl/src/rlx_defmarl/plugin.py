"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    return [
        rlx.Offer(
            "defmarl",
            "rlx_defmarl.defmarl:DefMarl",
            "Def-MARL: a team minimises its cost and no agent violates a constraint",
            "rlx_defmarl.settings:DefMarlSettings",
        ),
        rlx.Offer(
            "informarl",
            "rlx_defmarl.baselines:InforMarl",
            "Multi-agent PPO on a graph, with violations as a penalty",
            "rlx_defmarl.settings:InforMarlSettings",
        ),
        rlx.Offer(
            "mappo_lagrangian",
            "rlx_defmarl.baselines:MappoLagrangian",
            "Multi-agent PPO on a graph, with a multiplier per constraint",
            "rlx_defmarl.settings:MappoLagrangianSettings",
        ),
    ]


@rlx.hookimpl
def rlx_evaluators() -> list[rlx.Offer]:
    return [
        rlx.Offer(
            "safety",
            "rlx_defmarl.safety:Safety",
            "Safety rate and task cost of a team, on fixed starts",
            "rlx_defmarl.settings:SafetySettings",
        )
    ]


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_defmarl._migrations import Format2

    return [Format2()]
