"""Small agents of the FB family on the point env."""

from types import SimpleNamespace

import numpy as np

import rlx
from rlx_buffers import Demonstrations, Trajectories
from rlx_fb import FB
from rlx_fb_cpr import FBCPR
from rlx_fb_cpr_aux import FBCPRAux
from tests.plugins.fb.point import Point

AGENTS = {"fb": FB, "fb_cpr": FBCPR, "fb_cpr_aux": FBCPRAux}


class ConstantMean(rlx.Group):
    """The other rank makes every mean 1, so that Adam lowers each weight by its learning rate."""

    size = 2

    def average(self, values):
        values[...] = 1


def online_weights(agent):
    return np.concatenate([x.ravel() for name, x in agent.state_dict()["weights"].items() if ".online." in name])


def agent_settings(name, **changes):
    """Changes to a network's settings are merged; those that the agent does not have are left out."""
    network = {"width": 32, "lr": 1e-3}
    settings = {
        "z_dim": 6,
        "batch_size": 32,
        "discount": 0.8,
        "warmup_steps": 64,
        "burst_every": 16,
        "burst_updates": 1,
        "state_sample": 100,
        "z_buffer": 50,
        "z_period": 10,
        "p_goal": 0.3,
        "p_expert": 0.4,
        "p_relabel": 0.7,
        "expert_window": 4,
        "expert_rollout_steps": 10,
        "reg_coef": 0.05,
        "aux_coef": 0.02,
        **dict.fromkeys(["forward", "actor", "critic", "aux_critic"], network),
        **dict.fromkeys(["backward", "discriminator"], network | {"inputs": ["position"]}),
    }
    for key, value in changes.items():
        settings[key] = settings.get(key, {}) | value if isinstance(value, dict) else value
    return {key: value for key, value in settings.items() if key in AGENTS[name].Settings.model_fields}


def build(name, seed=0, num_envs=8, steps=30, action_repeat=1, group=None, **changes):
    """An agent with buffers that hold `steps` steps of its explorer."""
    agent_type, context = AGENTS[name], rlx.Context(seed=seed, group=group or rlx.Group(), action_repeat=action_repeat)
    settings = agent_type.Settings(**agent_settings(name, **changes))
    env = Point(Point.Settings(num_envs=num_envs), context)
    wanted = agent_type.plan(settings, env.spec).buffers
    buffers = {"replay": Trajectories(Trajectories.Settings(capacity=10_000), env, wanted["replay"], context)}
    if "expert" in wanted:
        buffers["expert"] = Demonstrations(Demonstrations.Settings(), env, wanted["expert"], context)
    agent = agent_type(settings, env.spec, context)
    parts = SimpleNamespace(agent=agent, env=env, buffers=buffers, explorer=agent.explorer(buffers), obs=env.reset())
    collect(parts, steps)
    return parts


def collect(parts, steps):
    decisions = []
    for _ in range(steps):
        decisions.append(parts.explorer.act(parts.obs))
        step = parts.env.step(decisions[-1].action)
        parts.explorer.observe(step)
        parts.buffers["replay"].add(parts.obs, decisions[-1], step)
        parts.obs = step.obs
    return decisions


def recipe(name, env_steps=320, **changes):
    buffers = {"replay": {"type": "trajectories", "capacity": 50_000}}
    if name != "fb":
        buffers["expert"] = {"type": "demonstrations"}
    return {
        "name": "point",
        "device": "cpu",
        "env": {"type": "tests.plugins.fb.point:Point", "num_envs": 16},
        "agent": {"type": name, **agent_settings(name, **changes)},
        "buffers": buffers,
        "evaluators": {"tracking": {"type": "tracking", "window": 1}},
        "train": {"env_steps": env_steps, "eval_every": env_steps},
    }
