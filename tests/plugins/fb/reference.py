"""The FB family's update written plainly from the papers' equations, sharing only the product's networks.

It builds every n x n matrix, makes every pass on its own and keeps one ordinary Adam per network. Its random draws come
in the same order as the product's, so the two can be compared number for number.
"""

import copy
import itertools

import torch
from torch.nn.functional import layer_norm, softplus

from rlx_toolkit import Layers

_, EnsembleNorm, Tanh, _ = map(type, Layers(members=1).mlp(1, 1, 1, 1))


def pess(values, c):
    pairs = list(itertools.permutations(range(len(values)), 2))
    unc = sum((values[i] - values[j]).abs() for i, j in pairs) / len(pairs) if pairs else 0
    return values.mean(0) - c * unc


class Reference:
    def __init__(self, agent, aux_weights=None):
        self.s = s = agent.settings
        self.device = agent.device
        self.rng = torch.Generator(self.device).set_state(agent.generator.get_state())
        self.nets = {name: _own_copy(network.online) for name, network in agent.networks.items()}
        self.taus = {"forward": s.forward.tau, "backward": s.forward.tau}
        self.taus |= {name: getattr(s, name).tau for name in self.nets if name.endswith("critic")}
        self.targets = {name: _own_copy(self.nets[name]) for name in self.taus}
        decay = dict.fromkeys(self.nets, s.weight_decay)
        if "discriminator" in decay:
            decay["discriminator"] = s.discriminator.weight_decay
        self.adams = {
            name: torch.optim.Adam(net.parameters(), getattr(s, name).lr, weight_decay=decay[name])
            for name, net in self.nets.items()
        }
        self.mean, self.var = {}, {}
        self.aux_weights, self.m1, self.m2, self.t = aux_weights, 0.0, 0.0, 0

    def moments(self, name):
        return [self.adams[name].state[parameter] for parameter in self.nets[name].parameters()]

    def tensor(self, array):
        return torch.tensor(array, device=self.device)

    def proj(self, x):
        return x.shape[-1] ** 0.5 * x / x.norm(dim=-1, keepdim=True).clamp(min=1e-12) if self.s.normalize_z else x

    def norm(self, obs):
        obs = {name: self.tensor(x) for name, x in obs.items()}
        if not self.s.normalize_obs:
            return obs
        return {name: (x - self.mean[name]) / (self.var[name] + 1e-5).sqrt() for name, x in obs.items()}

    def act(self, obs, z):
        mu, clip = self.nets["actor"](obs, z).tanh(), self.s.actor.noise_clip
        a = mu + (self.s.actor.std * torch.randn(mu.shape, generator=self.rng, device=self.device)).clamp(-clip, clip)
        return a - a.detach() + a.detach().clamp(-1 + 1e-6, 1 - 1e-6)

    def step(self, loss, *names):
        for name in names:
            self.adams[name].zero_grad()
        loss.backward()
        for name in names:
            if self.s.max_grad_norm and name in ("forward", "backward", "actor"):
                torch.nn.utils.clip_grad_norm_(self.nets[name].parameters(), self.s.max_grad_norm)
            self.adams[name].step()

    def logit(self, obs, z):
        return self.nets["discriminator"](torch.cat([z, *(obs[name] for name in self.s.discriminator.inputs)], -1))

    def update(self, buffers):
        s, nets, out = self.s, self.nets, {}
        n, cpr = s.batch_size, "critic" in nets
        raw = buffers["replay"].sample(n)
        for side in (raw.obs, raw.next_obs):
            for name, x in side.items():
                self.mean[name] = 0.99 * self.mean.get(name, 0) + 0.01 * self.tensor(x).mean(0)
                self.var[name] = 0.99 * self.var.get(name, 1) + 0.01 * self.tensor(x).var(0)
        obs, next_obs, action = self.norm(raw.obs), self.norm(raw.next_obs), self.tensor(raw.action)
        g = s.discount * (1 - self.tensor(raw.terminated).float())

        if cpr:
            stored_z = self.tensor(raw.extras["z"])
            expert_z = self.discriminate(buffers["expert"], obs, stored_z, out)

        with torch.no_grad():
            z = self.proj(torch.randn(n, s.z_dim, generator=self.rng, device=self.device))
            choice = torch.rand(n, 1, generator=self.rng, device=self.device)[:, 0]
            goals = self.proj(nets["backward"](next_obs))[torch.randperm(n, generator=self.rng, device=self.device)]
            z[choice < s.p_goal] = goals[choice < s.p_goal]
            if cpr:
                from_expert = (choice >= s.p_goal) & (choice < s.p_goal + s.p_expert)
                z[from_expert] = expert_z[torch.randperm(n, generator=self.rng, device=self.device)][from_expert]
                kept = torch.rand(n, 1, generator=self.rng, device=self.device)[:, 0] >= s.p_relabel
                z[kept] = stored_z[kept]

        b = self.represent(obs, action, next_obs, g, z, out)

        rewards = {}
        if cpr:
            p = torch.sigmoid(self.logit(obs, z).detach().double()).clamp(1e-7, 1 - 1e-7)
            rewards["critic"] = (p.log() - (1 - p).log()).float()
        if "aux_critic" in nets:
            rewards["aux_critic"] = self.aux_reward(self.tensor(raw.info["aux"]))
        for name, reward in rewards.items():
            with torch.no_grad():
                future = self.targets[name](next_obs, self.act(next_obs, z), z)[..., 0]
                own = getattr(s, name).discount
                y = reward + (g if own is None else own * (g > 0)) * pess(future, getattr(s, name).pessimism)
            out[f"{name}_loss"] = sum(0.5 * ((q[:, 0] - y) ** 2).mean() for q in nets[name](obs, action, z))
            self.step(out[f"{name}_loss"], name)

        sampled = self.act(obs, z)
        q_fb = pess(self.task_values(nets["forward"](obs, sampled, z), z, b, raw.next_obs), s.actor.pessimism)
        w = q_fb.abs().mean().detach()
        loss = -q_fb.mean() + s.actor.action_penalty * w * (nets["actor"](obs, z) ** 2).mean()
        for name in rewards:
            coef = (s.reg_coef if name == "critic" else s.aux_coef) * (w if s.scale_reg else 1)
            loss = loss - coef * pess(nets[name](obs, sampled, z), s.actor.pessimism).mean()
        out["actor_loss"] = loss
        self.step(loss, "actor")

        self.move_targets()
        return {name: value.item() for name, value in out.items()}

    @torch.no_grad()
    def move_targets(self):
        for name, tau in self.taus.items():
            for target, online in zip(self.targets[name].parameters(), self.nets[name].parameters(), strict=True):
                target.copy_((1 - tau) * target + tau * online)

    def discriminate(self, expert, obs, stored_z, out):
        n, length = self.s.batch_size, self.s.expert_window
        windows = self.norm(expert.sample_windows(n // length, length))
        current = {name: x[:, :-1].reshape(n, -1) for name, x in windows.items()}
        following = {name: x[:, 1:].reshape(n, -1) for name, x in windows.items()}
        with torch.no_grad():
            codes = self.nets["backward"](following).split(length)
            expert_z = torch.cat([self.proj(window.mean(0)).expand(length, -1) for window in codes])
        out["discriminator_loss"] = (
            softplus(-self.logit(current, expert_z)).mean() + softplus(self.logit(obs, stored_z)).mean()
        )
        u = torch.rand(n, 1, generator=self.rng, device=self.device)
        mixed = {
            name: (u * current[name] + (1 - u) * obs[name]).requires_grad_() for name in self.s.discriminator.inputs
        }
        mixed_z = (u * expert_z + (1 - u) * stored_z).requires_grad_()
        slopes = torch.autograd.grad(self.logit(mixed, mixed_z).sum(), [mixed_z, *mixed.values()], create_graph=True)
        out["gradient_penalty"] = ((sum((slope**2).sum(-1) for slope in slopes).sqrt() - 1) ** 2).mean()
        self.step(out["discriminator_loss"] + self.s.discriminator.gp_coef * out["gradient_penalty"], "discriminator")
        return expert_z

    def represent(self, obs, action, next_obs, g, z, out):
        s, n = self.s, len(z)
        off = ~torch.eye(n, dtype=torch.bool, device=self.device)
        f, b = self.nets["forward"](obs, action, z), self.nets["backward"](next_obs)
        with torch.no_grad():
            target_f = self.targets["forward"](next_obs, self.act(next_obs, z), z)
            target = pess(
                torch.einsum("kid,jd->kij", target_f, self.targets["backward"](next_obs)), s.forward.pessimism
            )
        residuals = torch.einsum("kid,jd->kij", f, b) - g[:, None] * target
        out["fb_off_diagonal"] = sum(0.5 * (r[off] ** 2).mean() for r in residuals)
        out["fb_diagonal"] = sum(-r.diag().mean() for r in residuals)
        c = b @ b.T
        out["ortho_loss"] = 0.5 * (c[off] ** 2).mean() - c.diag().mean()
        loss = out["fb_off_diagonal"] + out["fb_diagonal"] + s.ortho_coef * out["ortho_loss"]
        if s.q_coef:
            with torch.no_grad():
                reward = torch.einsum("id,de,ie->i", b, torch.inverse(b.T @ b / n), z)
                y = reward + g * pess((target_f * z).sum(-1), s.forward.pessimism)
            out["q_loss"] = sum(0.5 * (((member * z).sum(-1) - y) ** 2).mean() for member in f)
            loss = loss + s.q_coef * out["q_loss"]
        out["fb_loss"] = loss
        self.step(loss, "forward", "backward")
        return b.detach()

    def task_values(self, f, z, b, raw_next_obs):
        s = self.s
        if s.actor.compare_decoded:
            x = torch.cat([self.tensor(raw_next_obs[name]) for name in s.backward.inputs], -1)
            covariance = torch.cov(torch.cat([b, x], -1).T)[: s.z_dim, s.z_dim :]
            decoder = covariance * (s.z_dim / (covariance**2).sum()).sqrt()
            f, z = f @ decoder, z @ decoder
        values = (f * z).sum(-1)
        if s.actor.overshoot_penalty:
            values = values - s.actor.overshoot_penalty * (1 - s.discount) / 2 * (f**2).sum(-1)
        return values

    def aux_reward(self, terms):
        r = sum(weight * terms[:, column] for column, weight in enumerate(self.aux_weights))
        self.t += 1
        self.m1 = 0.99 * self.m1 + 0.01 * r.mean().item()
        self.m2 = 0.99 * self.m2 + 0.01 * (r**2).mean().item()
        mean = self.m1 / (1 - 0.99**self.t)
        variance = max(self.m2 / (1 - 0.99**self.t) - mean**2, 1e-8)
        return (r - (mean if self.s.center_aux else 0)) / (variance**0.5 if self.s.scale_aux else 1)


def _own_copy(network):
    """A copy whose parameters are separate tensors, and whose layers are PyTorch's usual ones."""
    own = copy.deepcopy(network)
    own.load_state_dict({name: tensor.clone() for name, tensor in network.state_dict().items()}, assign=True)
    for layer in own.modules():
        if isinstance(layer, Tanh):
            layer.forward = torch.tanh
        elif isinstance(layer, torch.nn.ReLU):
            layer.inplace = False
        elif isinstance(layer, EnsembleNorm):
            layer.forward = lambda x, norm=layer: torch.addcmul(norm.bias, layer_norm(x, x.shape[-1:]), norm.weight)
    return own
