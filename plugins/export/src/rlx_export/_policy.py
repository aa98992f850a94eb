"""The actor and the encoder of an agent that takes prompts, as ONNX graphs that are checked against the agent."""

from contextlib import closing
from typing import Any

import numpy as np
import torch

import rlx
from rlx_export import _onnx
from rlx_prompts import weights_hash
from rlx_protocols import DescribesControl, Exportable

_TOLERANCE = 1e-4
_TEST_ENVS, _TEST_STEPS = 8, 8


def common_metadata(run: rlx.Run) -> dict[str, Any]:
    return {
        "format_version": 1,
        "env": run.recipe["env"]["type"],
        "weights_hash": weights_hash(run.agent),
        "control_period": run.env_spec.control_period,
    }


def require_finite(outputs: rlx.Array) -> None:
    if not np.isfinite(outputs).all():
        raise rlx.InputError("the agent's outputs are not finite: its training diverged; try an earlier checkpoint")


def mismatch(difference: float) -> rlx.RunError:
    return rlx.RunError(f"the ONNX graph differs from the agent by {difference:.1e}, so nothing was written")


class Policy(torch.nn.Module):
    """Both networks side by side. The methods that convert it also give the largest difference from the agent."""

    def __init__(self, run: rlx.Run) -> None:
        super().__init__()
        if not isinstance(agent := run.agent, Exportable):
            kind = run.recipe["agent"]["type"]
            raise rlx.InputError(
                f"{run.folder}: the agent {kind} cannot be exported; those of the FB family and of Def-MARL can"
            )
        self._networks = agent.networks_for_export()
        self.actor, self.encoder = self._networks.actor, self._networks.encoder
        with closing(run.make_env(0, num_envs=_TEST_ENVS)) as env:
            repeat = max(self._networks.action_repeat, run.recipe["train"].get("action_repeat", 1))
            self.metadata: dict[str, Any] = common_metadata(run) | {"action_repeat": repeat} | self._describe(env)
            self._record(agent, env)

    def forward(self, actor_obs: torch.Tensor, encoder_obs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.actor(actor_obs), self.encoder(encoder_obs)

    def as_one_file(self) -> tuple[bytes, float]:
        """With all the metadata, and for any batch size."""
        content = _onnx.convert(self, self._inputs, ["action", "code"], self.metadata, ["batch", "encoder_batch"])
        return content, self._compare(*_onnx.load(content)(*self._inputs.values()))

    def as_two_files(self) -> tuple[list[bytes], float]:
        """For a batch of 1, as some robots' runtimes fail on a dynamic axis."""
        contents, outputs, metadata = [], [], {"weights_hash": self.metadata["weights_hash"]}
        for network, port, output in (self.actor, "actor_obs", "action"), (self.encoder, "encoder_obs", "code"):
            contents.append(_onnx.convert(network, {port: self._inputs[port][:1]}, [output], metadata))
            compute = _onnx.load(contents[-1])
            outputs.append(np.vstack([compute(row[None])[0] for row in self._inputs[port]]))
        return contents, self._compare(*outputs)

    def _describe(self, env: rlx.Env) -> dict[str, Any]:
        networks, layouts = self._networks, {}
        interface = env.control_interface() if isinstance(env, DescribesControl) else {}
        for name in (*networks.actor_groups, *networks.encoder_groups):
            (size,) = env.spec.groups[name].shape
            layouts[name] = interface.get("observations", {}).get(name, [{"quantity": name, "size": size}])
            if (described := sum(part["size"] for part in layouts[name])) != size:
                raise rlx.RunError(f"the env describes {described} numbers of its group {name!r}, which has {size}")
        keys = ("actor_groups", "encoder_groups", "prompt_size", "prompt_length")
        return {key: getattr(networks, key) for key in keys} | interface | {"observations": layouts}

    def _record(self, agent: Exportable, env: rlx.Env) -> None:
        """Lets the agent act, and keeps the networks' inputs with its actions and goal prompts."""
        obs, actor_rows, encoder_rows, outputs = env.reset(), [], [], []
        for _ in range(_TEST_STEPS):
            # A new actor each time, as one that repeats its actions would not read every row.
            goals, actor = agent.goal_prompts(obs), agent.actor(_TEST_ENVS)
            actor.prompt = np.roll(goals, 1, axis=0)
            actions = actor.act(obs).action
            actor_rows.append(np.hstack([*(obs[name] for name in self._networks.actor_groups), actor.prompt]))
            encoder_rows.append(np.hstack([obs[name] for name in self._networks.encoder_groups]))
            outputs.append(np.hstack([actions, goals]))
            require_finite(outputs[-1])
            obs = env.step(actions).obs
        self._inputs = {
            "actor_obs": np.vstack(actor_rows, dtype="f"),
            "encoder_obs": np.vstack(encoder_rows, dtype="f"),
        }
        self._expected = np.vstack(outputs)

    def _compare(self, actions: rlx.Array, codes: rlx.Array) -> float:
        if length := self._networks.prompt_length:
            codes = codes * length / np.linalg.norm(codes, axis=1, keepdims=True).clip(1e-12)
        difference = float(np.abs(np.hstack([actions, codes]) - self._expected).max())
        # Prompts that are not normalised may be of any size.
        if not difference <= _TOLERANCE * (1 if length else max(1, np.abs(self._expected).max())):
            raise mismatch(difference)
        return difference
