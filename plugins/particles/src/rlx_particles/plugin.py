"""What this plugin offers."""

import rlx

_TASKS = (
    ("target", "Target", "TargetSettings", "Each agent drives to its own goal among obstacles"),
    ("spread", "Spread", "OpenArenaSettings", "The team covers unassigned goals among obstacles"),
    ("formation", "Formation", "FormationSettings", "The team forms a circle around a landmark"),
    ("line", "Line", "OpenArenaSettings", "The team forms a line between two landmarks"),
    ("corridor", "Corridor", "CorridorSettings", "The team passes through a narrow gap to its goals"),
    ("connect_spread", "ConnectSpread", "ConnectSpreadSettings", "The team rounds an obstacle and stays in touch"),
)


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    return [
        rlx.Offer(name, f"rlx_particles._tasks:{task}", summary, f"rlx_particles.settings:{settings}")
        for name, task, settings, summary in _TASKS
    ]
