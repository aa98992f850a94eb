"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    summary = "Walking robots, driven by a trained run, each go to their own goal among obstacles"
    return [
        rlx.Offer("robot_team", "rlx_robot_team._env:RobotTeam", summary, "rlx_robot_team.settings:RobotTeamSettings")
    ]
