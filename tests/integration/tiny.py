"""The shipped agents on the shipped envs, at sizes that train in a second or two."""

from dataclasses import replace
from pathlib import Path

from rlx_humanoid import gait_motions, starter_motions
from tests.plugins.defmarl.helpers import SMALL
from tests.plugins.fb.small import recipe
from tests.plugins.humanoid.g1_helpers import write_motions


def fb_cpr_aux():
    """Two updates after each step, so that a stop can fall between them."""
    return recipe("fb_cpr_aux", expert_rollout_share=0.25, burst_updates=2, scale_aux=True) | {
        "prioritizer": {"type": "emd", "evaluator": "tracking"},
        "train": {"env_steps": 256, "eval_every": 96, "log_every": 32},
    }


def matching_g1(folder):
    """The recipe beside this file, on two short clips that it writes into `folder`."""
    write_motions([replace(motion, qpos=motion.qpos[:60]) for motion in starter_motions()[-2:]], folder / "motions")
    return {
        "extends": str(Path(__file__).with_name("matching_g1.yaml")),
        "device": "cpu",
        "env": {"num_envs": 4, "episode_steps": 12, "threads": 1, "motions": str(folder / "motions")},
        "agent": {
            "batch_size": 16,
            "warmup_steps": 32,
            "burst_every": 8,
            "burst_updates": 2,
            "state_sample": 64,
            "expert_rollout_steps": 10,
        },
        "buffers": {"replay": {"capacity": 96}},
        "train": {"env_steps": 288, "eval_every": 144, "log_every": 48},
    }


def bfm_zero_paper(folder):
    """The groups and the residual networks of `bfm_zero_paper`, narrower."""
    paper = matching_g1(folder) | {"extends": "bfm_zero_paper", "evaluators": {"tracking": {"num_envs": 2}}}
    narrow = {"width": 16, "layers": 1, "embedding_layers": 3}
    paper["agent"] |= dict.fromkeys(["forward", "critic", "aux_critic", "actor"], narrow)
    paper["agent"] |= {"discriminator": {"width": 16}, "z_dim": 12}
    return paper


def bfm_lite(folder):
    """The shipped recipe `bfm_lite` in the same way, on a clip that walks and one that stands."""
    walk = next(motion for motion in gait_motions() if motion.name == "gait_forward_0.7")
    motions = [replace(walk, qpos=walk.qpos[60:150]), replace(starter_motions()[-1], qpos=walk.qpos[:15])]
    write_motions(motions, folder / "motions")
    return {
        "extends": "bfm_lite",
        "device": "cpu",
        "env": {"num_envs": 4, "episode_steps": 13, "threads": 1, "motions": str(folder / "motions")},
        "agent": {
            "actor": {"lr": 5e-3},  # so that its few updates show in the actions
            "batch_size": 16,
            "warmup_steps": 16,
            "burst_every": 4,
            "burst_updates": 2,
            "state_sample": 64,
        },
        "buffers": {"replay": {"capacity": 96}},
        "train": {"env_steps": 288, "eval_every": 144, "log_every": 48},
    }


def bfm_zero(folder):
    recipe = bfm_lite(folder) | {"extends": "bfm_zero"}
    recipe["agent"]["actor"] = {"lr": 1e-2}
    return recipe


def offline_fb(source):
    return recipe("fb") | {
        "buffers": {"replay": {"type": "dataset", "run": str(source)}},
        "train": {"updates": 16, "eval_every": 8, "log_every": 4},
    }


def defmarl():
    return {
        "device": "cpu",
        "env": {"type": "target", "num_envs": 4, "episode_steps": 8, "side": 0.6},
        "agent": {"type": "defmarl", "chunk_steps": 2, "minibatches": 2, "network": SMALL},
        "buffers": {"rollout": {"type": "episodes"}},
        "evaluators": {"safety": {"type": "safety", "episodes": 4}},
        "train": {"env_steps": 192, "eval_every": 128, "log_every": 32},
    }
