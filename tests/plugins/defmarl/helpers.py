import copy

import numpy as np

import rlx
from rlx_buffers import Episodes
from rlx_defmarl import DefMarl, InforMarl, MappoLagrangian
from rlx_particles import Target

AGENTS = [DefMarl, InforMarl, MappoLagrangian]
SMALL = {"width": 16, "graph_width": 16, "message_width": 8, "heads": 2}


def make_target(seed, **settings):
    return Target(Target.Settings(**{"num_envs": 4, "episode_steps": 8, "side": 0.6, **settings}), rlx.Context(seed))


class Training:
    """An agent, a small crowded arena and a buffer, stepped by hand."""

    def __init__(self, agent_type=DefMarl, seed=0, env=None, group=None, **settings):
        self.env = make_target(seed, **(env or {}))
        settings = agent_type.Settings(**{"chunk_steps": 2, "network": SMALL, **settings})
        storage = agent_type.plan(settings, self.env.spec).buffers["rollout"]
        self.agent = agent_type(settings, self.env.spec, rlx.Context(seed, group=group or rlx.Group()))
        self.buffer = Episodes(Episodes.Settings(), self.env, storage, rlx.Context())
        self.buffers = {"rollout": self.buffer}
        self.explorer = self.agent.explorer(self.buffers)
        self.obs, self.env_steps = self.env.reset(), 0

    def collect(self, steps):
        for _ in range(steps):
            decision = self.explorer.act(self.obs)
            step = self.env.step(decision.action)
            self.explorer.observe(step)
            self.buffer.add(self.obs, decision, step)
            self.obs, self.env_steps = step.obs, self.env_steps + self.env.spec.num_envs

    def train(self, steps):
        metrics = []
        for _ in range(steps):
            self.collect(1)
            metrics += [
                self.agent.update(self.buffers) for _ in range(self.agent.updates_due(self.env_steps, self.buffers))
            ]
        return metrics

    def take_over(self, other, parts=("env", "agent", "explorer", "buffer")):
        for part in parts:
            getattr(self, part).load_state_dict(copy.deepcopy(getattr(other, part).state_dict()))
        self.obs, self.env_steps = other.obs, other.env_steps


def weights(agent, network=""):
    return np.concatenate([v.ravel() for k, v in agent.state_dict()["weights"].items() if k.startswith(network)])
