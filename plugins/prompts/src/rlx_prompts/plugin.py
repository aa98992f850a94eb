"""What this plugin offers."""

import typer

import rlx
from rlx_prompts._command import ChainCommand, prompt

_EVALUATORS = [
    ("reward_tasks", "RewardTasks", "Infers a prompt for each reward task and scores its return"),
    ("goals", "Goals", "Prompts the agent with each goal pose and scores how near it gets"),
    ("recovery", "Recovery", "Drops the robot on the floor and scores whether it gets up"),
]


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command("prompt", cls=ChainCommand)(prompt)


@rlx.hookimpl
def rlx_evaluators() -> list[rlx.Offer]:
    return [
        rlx.Offer(name, f"rlx_prompts._evaluators:{cls}", summary, f"rlx_prompts.settings:{cls}Settings")
        for name, cls, summary in _EVALUATORS
    ]
