"""The lines at the top of the panel, as HTML."""

from html import escape

from rlx_play._player import Player


def status_html(player: Player, activity: str, message: str) -> str:
    """Names and messages hold the user's text, so everything is escaped here."""
    rows = "".join(
        f"<tr><td style='opacity:0.6;padding-right:1em;vertical-align:top;white-space:nowrap'>{name}</td>"
        f"<td>{escape(value)}</td></tr>"
        for name, value in (_facts(player) | {"Now": activity}).items()
    )
    # A short message has its room also when there is none, so that the controls stay under the pointer.
    return (
        f"<div style='font-size:0.8em;padding:0 0.9em;overflow-wrap:anywhere'><table>{rows}</table>"
        f"<div role='alert' style='color:#c92a2a;min-height:3.2em'>{escape(message)}</div></div>"
    )


def _facts(player: Player) -> dict[str, str]:
    policy, team = player.active.policy, player.env.spec.team
    facts = {"Weights": policy.checkpoint.name, "Time": f"{player.steps * player.period:.1f} s"}
    if policy.takes_prompts:
        facts["Asked"] = str(player.active.command) if player.active.prompt else "nothing yet"
    else:
        last = "" if player.last_return is None else f", last episode {player.last_return:.4g}"
        facts["Return"] = f"{player.episode_return:.4g}{last}"
    if player.can_travel:
        velocity = player.velocity()
        forward, left, turn = (0, 0, 0) if velocity is None else velocity.round(2) + 0.0
        facts |= {"Moving": f"{forward:.2f} m/s ahead, {left:.2f} left", "Turning": f"{turn:.2f} rad/s"}
    if team:
        facts["Safe"] = f"{team.num_agents - len(player.violators)} of {team.num_agents} agents so far"
    return facts
