"""The recipe `legged`, made small, brings a quadruped nearer to its synthetic walks."""

import rlx
from rlx_prompts import Prompter

NETWORK = {"width": 64, "lr": 3e-3}
SMALL = {
    "device": "cpu",
    "env.num_envs": 32,
    "env.threads": 1,
    "env.clip_seconds": 1.5,
    "env.episode_steps": 100,
    "env.robot.kp": 40,
    "env.stride_rate": 2,
    "env.noise": False,
    "env.randomize": False,
    "env.self_collision": False,
    "agent.actor": NETWORK | {"std": 0.15, "action_penalty": 0.2, "change_penalty": 0.2},
    "agent.critic": NETWORK,
    "agent.practice": {"p_steady": 0, "p_join": 1},
    "agent.reg_coef": 0,
    "agent.aux_coef": 0,
    "agent.batch_size": 128,
    "agent.discount": 0.9,
    "agent.return_steps": 3,
    "agent.lr_decay_updates": None,
    "agent.warmup_steps": 512,
    "agent.burst_every": 32,
    "agent.burst_updates": 2,
    "agent.precision": "float32",
    "prioritizer": None,
    "train.overlap": False,
    "train.env_steps": 16_000,
    "train.eval_every": 8_000,
}
# Stiffer drives hold the clips' poses untrained, so this run can spend its steps on travel.
LONGER = SMALL | {
    "env.num_envs": 64,
    "env.robot.kp": 60,
    "env.stride_rate": 2.5,
    "agent.actor": NETWORK | {"lr": 2e-3, "std": 0.1, "action_penalty": 0.4, "change_penalty": 0.2},
    "agent.nearness.forward": {"weight": 2.5, "scale": 0.5},
    "agent.lr_decay_updates": "100%",
    "agent.burst_every": 64,
    "agent.burst_updates": 3,
    "train.env_steps": 48_000,
    "train.eval_every": 48_000,
}


def test_it_learns_to_follow_its_clips(model, tmp_path):
    rows = rlx.run("legged", SMALL | {"env.model": str(model)}, tmp_path / "run").history()
    travel, errors = (
        [row[key] for row in rows if key in row] for key in ("eval/tracking/travel", "eval/tracking/link_error")
    )
    # Wide, as rounding changes the course of so short a run. Untrained, the robot drifts against the clips' direction.
    assert max(travel[1:]) > travel[0] + 0.15
    assert min(errors[1:]) < 0.85 * errors[0]


def test_it_learns_to_step_forward_and_back(model, tmp_path):
    run = rlx.run("legged", LONGER | {"env.model": str(model)}, tmp_path / "run")
    with Prompter(run, episodes=1) as prompter:
        ahead, back = (prompter.play(prompter.track(clip)).states[-1, 0] for clip in ("forward", "back"))
    before, after = (run.summary[end]["eval/tracking/travel"] for end in ("first", "last"))
    assert after > before + 0.15
    assert ahead[0] > back[0] + 0.2
    assert min(ahead[2], back[2]) > 0.18
