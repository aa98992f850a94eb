"""What this plugin offers."""

import typer

import rlx
from rlx_prompts._prompt_command import ChainCommand, prompt


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command("prompt", cls=ChainCommand)(prompt)


@rlx.hookimpl
def rlx_evaluators() -> list[rlx.Offer]:
    return [
        rlx.Offer(
            "reward_tasks",
            "rlx_prompts._evaluators:RewardTasks",
            "Infers a prompt for each reward task and scores its return",
            "rlx_prompts.settings:RewardTasksSettings",
        ),
        rlx.Offer(
            "goals",
            "rlx_prompts._evaluators:Goals",
            "Prompts the agent with each goal pose and scores how near it gets",
            "rlx_prompts.settings:GoalsSettings",
        ),
    ]
