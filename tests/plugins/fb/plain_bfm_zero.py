"""The update of the recipe `bfm_zero` written plainly from docs/bfm_zero.md, sharing only the product's networks.

It mirrors and normalises every state of a sequence, loops over its steps, and builds every n x n matrix.
"""

from types import SimpleNamespace

import numpy as np
import torch

import rlx
from rlx_buffers import Demonstrations, Trajectories
from rlx_fb_cpr_aux import FBCPRAux
from tests.plugins.fb.reference import Reference
from tests.plugins.fb.small import collect


def filled_buffers(env, agent, steps):
    """Buffers that hold `steps` steps of the agent's explorer."""
    wanted, context = FBCPRAux.plan(agent.settings, env.spec).buffers, rlx.Context()
    buffers = {
        "replay": Trajectories(Trajectories.Settings(capacity=50_000), env, wanted["replay"], context),
        "expert": Demonstrations(Demonstrations.Settings(), env, wanted["expert"], context),
    }
    collect(SimpleNamespace(env=env, buffers=buffers, explorer=agent.explorer(buffers), obs=env.reset()), steps)
    return buffers


def on_g1(recipe, overrides=(), steps=40):
    """The recipe's env and agent, and filled buffers."""
    section = {key: value for key, value in rlx.check(recipe, overrides).recipe["agent"].items() if key != "type"}
    env = rlx.make_env(recipe, overrides)
    agent = FBCPRAux(FBCPRAux.Settings(**section), env.spec, rlx.Context())
    return SimpleNamespace(agent=agent, env=env, buffers=filled_buffers(env, agent, steps))


def aux_weights(agent):
    return list((agent.env.aux_terms | agent.settings.aux_weights).values())


class PlainBFMZero(Reference):
    def __init__(self, agent, aux_weights):
        super().__init__(agent, aux_weights)
        self.robot, self.updates = agent.env.legged, 0
        self.limbs = {joint for limb in self.robot.limbs for joint in limb}
        self.body = self.columns("pd_targets")
        self.groups = list(agent.normalizer.tensors())
        for name, (mean, variance) in agent.normalizer.tensors().items():
            self.mean[name], self.var[name] = mean.clone(), variance.clone()

    def columns(self, group):
        return [column for column, joint in enumerate(self.robot.joints[group]) if joint not in self.limbs]

    def flip(self, x, mirror):
        return x[:, list(mirror.order)] * torch.tensor(mirror.signs)

    def half(self, x, flipped):
        return torch.cat([flipped[: len(x) // 2], x[len(x) // 2 :]])

    def state(self, replay, rows):
        obs = {name: self.tensor(replay.read(f"obs.{name}", rows)) for name in [*self.groups, "clock"]}
        return {name: self.half(x, self.flip(x, self.robot.mirrors[name])) for name, x in obs.items()}

    def prompt(self, replay, column, rows):
        d, joints, mirrors = self.s.z_dim, len(self.robot.reach), self.robot.mirrors
        z, other_z, angles, gait, stepping = self.tensor(replay.read(column, rows)).split([d, d, joints, 9, 1], 1)
        angles, gait = (self.half(x, self.flip(x, mirrors[k])) for x, k in [(angles, "pd_targets"), (gait, "gait")])
        return {"z": self.proj(self.half(z, other_z)), "angles": angles, "gait": gait, "stepping": stepping}

    def standard(self, name, x):
        return (x - self.mean[name]) / (self.var[name] + 1e-5).sqrt()

    def inputs(self, obs, prompt=None):
        names = [name for name in self.groups if name in obs]
        groups = {name: self.standard(name, obs[name])[..., self.columns(name)].clamp(-6, 6) for name in names}
        if prompt:
            gait, stepping = self.standard("gait", prompt["gait"]), prompt["stepping"]
            parts = [prompt["angles"][:, self.body] / 0.33, gait, stepping, stepping * obs["clock"]]
            groups |= {"reference": torch.cat(parts, 1), "reference_error": gait - groups["gait"]}
        return groups

    def norm(self, obs):
        return self.inputs({name: self.tensor(x) for name, x in obs.items()})

    def is_due(self, name):
        return self.updates % getattr(self.s, name).every == 0

    def update(self, buffers):
        s, nets, replay, out = self.s, self.nets, buffers["replay"], {}
        n, k = s.batch_size, s.return_steps
        rows = replay.sample_sequences(n, k)
        lengths = (rows[1:] != rows[:-1]).sum(0)
        starts = [rows[np.minimum(j, lengths - 1), np.arange(n)] for j in range(k)]
        states = [self.state(replay, each) for each in rows]
        prompts = [self.prompt(replay, "extras.prompt", each) for each in starts]
        last_prompt = self.prompt(replay, "extras.next_prompt", starts[-1])
        for name in self.groups:
            self.mean[name] = 0.99 * self.mean[name] + 0.01 * states[0][name].mean(0)
            self.var[name] = 0.99 * self.var[name] + 0.01 * states[0][name].var(0)
        obs, z = self.inputs(states[0], prompts[0]), prompts[0]["z"]
        next_obs, next_z = self.inputs(states[-1], last_prompt), last_prompt["z"]
        whole = torch.zeros(n, len(self.robot.reach))
        whole[:, self.body] = self.tensor(replay.read("extras.correction", rows[0]))
        action = self.half(whole, self.flip(whole, self.robot.action_mirror))[:, self.body]

        if self.is_due("discriminator"):
            self.discriminate(buffers["expert"], obs, z, out)

        # The weights of F's return, which a fall ends, and of the critics' returns, which it does not.
        f_weight, weight, f_weights, weights = torch.ones(n), torch.ones(n), [], []
        for j in range(k):
            exists, gait, wanted = self.tensor(j < lengths), states[j + 1]["gait"], prompts[j]["gait"]
            goes_on = s.discount * ~self.tensor(replay.read("terminated", starts[j]))
            fell = (gait[:, 8] < 0.68 * wanted[:, 8]) | ((gait[:, 7] - wanted[:, 7]).abs() > 0.7)
            f_weights.append(f_weight * exists)
            weights.append(weight * exists)
            f_weight = torch.where(exists, f_weight * goes_on * ~fell, f_weight)
            weight = torch.where(exists, weight * goes_on, weight)

        reached = [{"gait": self.standard("gait", state["gait"])} for state in states[1:]]
        b, f = [nets["backward"](each) for each in reached], nets["forward"](obs, action, z)[0]
        with torch.no_grad():
            target_f = self.targets["forward"](next_obs, self.act(next_obs, next_z), next_z)[0]
            target = target_f @ self.targets["backward"](reached[0]).T
            earned = sum(f_weights[j] * (b[j] * prompts[j]["z"]).sum(1) for j in range(k))
            y = earned + f_weight * (target_f * next_z).sum(1)
        off, residuals, c = ~torch.eye(n, dtype=torch.bool), f @ b[0].T - f_weight[:, None] * target, b[0] @ b[0].T
        later = sum(f_weights[j] * (f * b[j]).sum(1) for j in range(1, k))
        out["fb_off_diagonal"] = 0.5 * (residuals[off] ** 2).mean()
        out["fb_diagonal"] = -(residuals.diag() + later).mean()
        out["ortho_loss"] = 0.5 * (c[off] ** 2).mean() - c.diag().mean()
        out["q_loss"] = 0.5 * (((f * z).sum(1) - y) ** 2).mean()
        measure = out["fb_off_diagonal"] + out["fb_diagonal"]
        self.step(measure + s.ortho_coef * out["ortho_loss"] + s.q_coef * out["q_loss"], "forward", "backward")

        rewards = {}
        if self.is_due("critic"):
            rewards["critic"] = [self.logit(obs, z).detach()] * k
        if self.is_due("aux_critic"):
            terms = torch.cat([self.tensor(replay.read("info.aux", each)) for each in starts])
            rewards["aux_critic"] = self.aux_reward(terms).split(n)
        for name, reward in rewards.items():
            with torch.no_grad():
                future = self.targets[name](next_obs, self.act(next_obs, next_z), next_z)[0, :, 0]
                y = sum(weights[j] * reward[j] for j in range(k)) + weight * future
            out[f"{name}_loss"] = 0.5 * ((nets[name](obs, action, z)[0, :, 0] - y) ** 2).mean()
            self.step(out[f"{name}_loss"], name)

        if self.is_due("actor"):
            sampled = self.act(obs, z)
            q_fb = (nets["forward"](obs, sampled, z)[0] * z).sum(1)
            others = s.reg_coef * nets["critic"](obs, sampled, z) + s.aux_coef * nets["aux_critic"](obs, sampled, z)
            penalty = s.actor.action_penalty * (nets["actor"](obs, z) ** 2).mean()
            out["actor_loss"] = q_fb.abs().mean().detach() * (penalty - others.mean()) - q_fb.mean()
            self.step(out["actor_loss"], "actor")

        self.move_targets()
        self.updates += 1
        return {name: value.item() for name, value in out.items()}
