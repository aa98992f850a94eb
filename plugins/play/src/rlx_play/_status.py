"""The text of the panel, as HTML. Names and messages hold the user's text, so everything is escaped here."""

from html import escape

import numpy as np

from rlx_play._player import Player


def paragraph(text: str, is_error: bool = False) -> str:
    style = "role='alert' style='color:#c92a2a" if is_error else "style='opacity:0.7"
    return f"<div {style};font-size:0.8em;padding:0 0.9em 0.4em;overflow-wrap:anywhere'>{escape(text)}</div>"


def status_html(player: Player, activity: str) -> str:
    """Each row keeps to one line, so that the controls below stay under the pointer."""
    rows = "".join(
        f"<div title='{escape(value)}' style='white-space:nowrap;overflow:hidden;text-overflow:ellipsis'>"
        f"<span style='opacity:0.6;display:inline-block;width:5em'>{name}</span>{escape(value)}</div>"
        for name, value in (_facts(player) | {"Now": activity}).items()
    )
    return f"<div style='font-size:0.8em;padding:0 0.9em 0.6em'>{rows}</div>"


def _facts(player: Player) -> dict[str, str]:
    policy, prompt, last = player.active.policy, player.active.prompt, player.last_episode
    facts = {"Weights": policy.checkpoint.name, "Time": f"{player.steps * player.period:.1f} s"}
    mean = player.total / max(player.steps, 1)
    if not policy.takes_prompts:
        facts["Return"] = f"{player.total:.4g}" + (f", last episode {last[0]:.4g}" if last else "")
    elif prompt and not prompt.reward:
        facts |= {"Asked": str(player.active.command), "Distance": f"{player.score:.2f}, mean {mean:.2f}"}
    else:
        facts["Asked"] = str(player.active.command) if prompt else "nothing yet"
        facts["Return"] = f"{player.total:.4g}, or {mean:.2f} a step"
    if policy.can_travel:
        # Means over the last seconds, since a robot sways with each step.
        velocity = player.env.heading_velocity(np.array(player.recent)).mean(axis=0) if player.recent else np.zeros(3)
        forward, left, turn = velocity.round(2) + 0.0
        facts |= {"Moving": f"{forward:.2f} m/s ahead, {left:.2f} left", "Turning": f"{turn:.2f} rad/s"}
        facts["Falls"] = f"{player.falls}" + (", and it is down now" if player.steps_down else "")
    if team := player.env.spec.team:
        count = team.num_agents
        facts["Safe"] = f"{count - len(player.violators)} of {count}" + (
            f", last episode {count - last[1]}" if last else ""
        )
    return facts
