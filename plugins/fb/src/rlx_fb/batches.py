"""Batches for the update: single transitions as published, or sequences of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Groups
from rlx.torch_tools import to_device
from rlx_fb.model import Model
from rlx_fb.reference.mirroring import Reflection
from rlx_fb.reference.model import ReferenceModel
from rlx_fb.settings import FBSettings

Encode = Callable[[Groups], Tensor]
"""B of normalised observations, with its gradient."""


@dataclass(frozen=True)
class Steps:
    """The k transitions behind each of a batch's n rows."""

    b: Tensor
    """Of shape (k, n, d): B after each, with its gradient."""
    exists: Tensor
    """Of shape (k, n): 0 once the episode or the data has ended."""
    continues: Tensor
    """Of shape (k, n): 0 for a transition that terminates."""
    stays_up: Tensor | float = 1.0
    """Of shape (k, n): 0 for a fall that ends the return of F."""
    z: Tensor | None = None
    """Of shape (k + 1, n, d): the task in each state, if the rows keep the prompts that they were collected with."""

    def weights(self, discount: float, ends_at_fall: bool = False) -> tuple[Tensor, Tensor]:
        """The weight (k, n) of each transition's reward in the return, and that (n) of the last state's value."""
        goes_on = discount * self.continues * (self.stays_up if ends_at_fall else 1)
        if len(goes_on) == 1:
            return self.exists, goes_on[0]
        after = torch.where(self.exists > 0, goes_on, 1).cumprod(0)
        return torch.cat([self.exists[:1], after[:-1] * self.exists[1:]]), after[-1]


@dataclass(frozen=True)
class Replayed:
    """A batch on the agent's device, with normalised observations."""

    obs: Groups
    action: Tensor
    next_obs: Groups
    """After the last of `return_steps` transitions."""
    continues: Tensor
    """0 after a termination, and otherwise 1, even after a time-out."""
    b: Tensor
    """B(s'), with its gradient. Goal tasks and the FB loss share this pass."""
    raw_b_inputs: Tensor
    """What B read, before it was normalised."""
    stored: Groups
    """What else the agent asked the buffer to keep."""
    steps: Steps
    """Each transition up to `next_obs`."""
    b_obs: Groups
    """What B read, normalised."""

    def next_z(self, z: Tensor) -> Tensor:
        """The task in `next_obs`, given that in `obs`."""
        return z if self.steps.z is None else self.steps.z[-1]


class Transitions:
    """Draws a batch, lets the normaliser absorb it, and only then normalises."""

    def __init__(self, settings: FBSettings, model: Model, encode: Encode) -> None:
        self._settings, self._model, self._encode = settings, model, encode

    def __call__(self, replay: Any) -> Replayed:
        model, raw = self._model, replay.sample(self._settings.batch_size)
        obs, next_obs = model.tensors(raw.obs), model.tensors(raw.next_obs)
        model.normalizer.absorb(obs)
        model.normalizer.absorb(next_obs)
        raw_b_inputs = model.backward.inputs.join(next_obs)
        obs, next_obs = model.normalizer(obs), model.normalizer(next_obs)
        continues, b = 1 - model.tensor(raw.terminated), self._encode(next_obs)
        steps = Steps(b[None], torch.ones_like(continues)[None], continues[None])
        stored = model.tensors({**raw.info, **raw.extras})
        return Replayed(obs, model.tensor(raw.action), next_obs, continues, b, raw_b_inputs, stored, steps, next_obs)


class Sequences:
    """Draws `return_steps` consecutive transitions for each row. `stored["aux"]` has those of every step."""

    def __init__(
        self, settings: FBSettings, env: rlx.EnvSpec, model: Model, encode: Encode, storage: Callable[[], rlx.Storage]
    ) -> None:
        self._settings, self._model, self._encode, self._storage = settings, model, encode, storage
        self._mirrors: dict[str, Reflection] = {}
        if settings.mirror:
            assert env.legged
            assert isinstance(model, ReferenceModel)
            mirrors = {f"obs.{name}": env.legged.mirrors[name] for name in (*model.normalizer.tensors(), "clock")}
            mirrors |= dict.fromkeys(("extras.prompt", "extras.next_prompt"), model.encoder.mirror)
            self._mirrors = {column: Reflection.of(mirror, model.device) for column, mirror in mirrors.items()}
            body, action = model.encoder.layout.from_body, Reflection.of(env.legged.action_mirror, model.device)
            self._mirrors["extras.correction"] = Reflection(body @ action.matrix @ body.T)

    def __call__(self, replay: rlx.SequenceSource) -> Replayed:
        settings, model, storage = self._settings, self._model, self._storage()

        def read(column: str, indices: rlx.Array) -> Tensor:
            values = model.tensor(replay.read(column, indices))
            return self._mirrors[column].half_(values) if column in self._mirrors else values

        states = replay.sample_sequences(settings.batch_size, settings.return_steps)
        exists = states[1:] != states[:-1]
        # Past its end a sequence repeats its last transition, as the row of a final state holds nothing else.
        last = states[exists.sum(0) - 1, range(settings.batch_size)]
        transitions = np.where(exists, states[:-1], last)
        ends = {name: read(f"obs.{name}", states[[0, -1]]) for name in storage.groups}
        model.normalizer.absorb({name: both[0] for name, both in ends.items()})
        reached = {name: read(f"obs.{name}", states[1:]) for name in model.backward.inputs.names}
        b_obs = model.normalizer(reached)
        b, continues = self._encode(b_obs), 1 - read("terminated", transitions)
        stored = {name: read(f"info.{name}", transitions if name == "aux" else states[0]) for name in storage.info}
        stays_up: Tensor | float = 1.0
        if isinstance(model, ReferenceModel):
            prompts = torch.cat([read("extras.prompt", transitions), read("extras.next_prompt", last[None])])
            z, action = model.encoder.z(prompts), read("extras.correction", states[0])
            groups, stored["z"] = model.controller.read(ends, prompts[:: settings.return_steps]), z[0]
            if settings.end_at_fall:
                stays_up = ~model.encoder.layout.has_fallen(reached["gait"], prompts[:-1])
        else:
            z, action, groups = None, read("action", states[0]), model.normalizer(ends)
            stored |= {name: read(f"extras.{name}", states[0]) for name in storage.extras}
        return Replayed(
            obs={name: both[0] for name, both in groups.items()},
            action=action,
            next_obs={name: both[1] for name, both in groups.items()},
            continues=continues[0],
            b=b[0],
            raw_b_inputs=model.backward.inputs.join(reached)[0],
            stored=stored,
            steps=Steps(b, to_device(exists, model.device, torch.float32), continues, stays_up, z),
            b_obs={name: x[0] for name, x in b_obs.items()},
        )
