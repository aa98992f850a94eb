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

_FIRST_RELEASE = {
    "env": "safe_cheetah safe_coupled_cheetah gymnasium g1 target spread formation line corridor connect_spread "
    "mujoco pendulum double_pendulum cartpole maze",
    "agent": "defmarl informarl mappo_lagrangian fb fb_cpr fb_cpr_aux",
    "buffer": "transitions trajectories demonstrations episodes dataset",
    "evaluator": "safety tracking returns reward_tasks goals",
    "prioritizer": "emd",
    "listener": "mlflow",
}
"""The names of release 0.1.0. It never grows."""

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


def gives_way(kind: str, name: str, package: str) -> bool:
    """Whether this is one of the project's own offers, of a name that another plugin may have had first."""
    is_own = any(package == f"rlx-{plugin}" and name in names for plugin, names in OFFERED_BY[kind].items())
    return is_own and name not in _FIRST_RELEASE[kind].split()


def how_to_install(kind: str, name: str) -> str | None:
    """The advice for a name that one of the project's plugins offers."""
    for plugin, names in OFFERED_BY[kind].items():
        if name in names:
            folders = " ".join(f"./plugins/{needed}" for needed in (*_BUILDS_ON.get(plugin, ()), plugin))
            return f"It comes with the plugin rlx-{plugin}; in a checkout of rlx, run: pip install {folders}"
    return None
