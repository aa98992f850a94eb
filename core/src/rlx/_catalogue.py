"""Which of the project's own plugins offers each name, so that a missing one can be named. Nothing is loaded by it."""

OFFERED_BY: dict[str, dict[str, tuple[str, ...]]] = {
    "env": {
        "cheetahs": ("safe_cheetah", "safe_coupled_cheetah"),
        "control": ("walker", "cheetah"),
        "gym": ("gymnasium",),
        "humanoid": ("g1",),
        "legged": ("legged",),
        "particles": ("target", "spread", "formation", "line", "corridor", "connect_spread"),
        "robot-team": ("robot_team",),
        "world": ("mujoco", "pendulum", "double_pendulum", "cartpole", "maze"),
    },
    "agent": {
        "baselines": ("sac", "ppo", "random"),
        "bfm-lite": ("bfm_lite",),
        "defmarl": ("defmarl", "informarl", "mappo_lagrangian"),
        "fb": ("fb", "fb_frontier", "fb_rnd"),
        "fb-cpr": ("fb_cpr",),
        "fb-cpr-aux": ("fb_cpr_aux",),
    },
    "buffer": {"buffers": ("transitions", "trajectories", "demonstrations", "episodes", "dataset")},
    "evaluator": {
        "defmarl": ("safety",),
        "emd": ("tracking",),
        "gym": ("returns",),
        "prompts": ("reward_tasks", "goals"),
    },
    "prioritizer": {"emd": ("emd",)},
    "listener": {"mlflow": ("mlflow",)},
}

VIEWER = "rlx-play"
"""The package with the command `play`, which a run suggests when it ends."""

_BUILDS_ON = {
    "bfm-lite": ("fb",),
    "fb-cpr": ("fb",),
    "fb-cpr-aux": ("fb", "fb-cpr"),
    "humanoid": ("world", "legged"),
    "legged": ("world",),
    "cheetahs": ("world",),
    "control": ("world",),
    "robot-team": ("world",),
}


def how_to_install(kind: str, name: str) -> str | None:
    """The advice for a name that one of the project's plugins offers."""
    for plugin, names in OFFERED_BY[kind].items():
        if name in names:
            folders = " ".join(f"./plugins/{needed}" for needed in (*_BUILDS_ON.get(plugin, ()), plugin))
            return f"It comes with the plugin rlx-{plugin}; in a checkout of rlx, run: pip install {folders}"
    return None
