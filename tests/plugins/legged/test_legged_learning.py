"""The recipe `legged`, made small, teaches a quadruped to go where its synthetic walks go."""

import rlx

NETWORK = {"width": 64, "lr": 2e-3}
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
    "agent.critic": NETWORK | {"lr": 3e-3},
    "agent.practice": {"p_steady": 0, "p_join": 1},
    "agent.reg_coef": 0,
    "agent.aux_coef": 0,
    "agent.batch_size": 128,
    "agent.discount": 0.9,
    "agent.warmup_steps": 512,
    "agent.burst_every": 32,
    "agent.burst_updates": 2,
    "agent.precision": "float32",
    "prioritizer": None,
    "train.overlap": False,
    "train.env_steps": 16_000,
}


def test_it_learns_to_travel(model, tmp_path):
    summary = rlx.run("legged", SMALL | {"env.model": str(model)}, tmp_path / "run").summary
    # A robot that stays where it is scores 0, and one that goes as far as the clips 1.
    assert summary["first"]["eval/tracking/travel"] < 0.05
    assert summary["last"]["eval/tracking/travel"] > 0.15
