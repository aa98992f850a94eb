"""The policy that corrects a reference pose, and the prompts that carry one."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

import rlx
from rlx_fb._model import mean_weights
from rlx_fb.reference._layout import Layout
from rlx_fb.reference._mirroring import Reflection
from rlx_fb.reference._stride import MeanStride
from rlx_protocols import Mirror
from rlx_toolkit import Groups, PromptModel

_CANDIDATES, _SIMILAR_RADIANS = 512, 0.8


class ReferencePolicy(nn.Module):
    """From the raw `groups` and a prompt, which ends in a reference, to the action."""

    def __init__(self, layout: Layout, groups: tuple[str, ...], prompt_mirror: Mirror, is_symmetric: bool) -> None:
        super().__init__()
        self.layout, self.groups, self.prompt_mirror, self.stride = layout, groups, prompt_mirror, MeanStride(layout)
        mirrors = {**layout.robot.mirrors, "prompt": prompt_mirror, "action": layout.robot.action_mirror}
        names = (*groups, "prompt", "action") if is_symmetric else ()
        self.mirrors = nn.ModuleDict({name: Reflection(mirrors[name]) for name in names})

    @abstractmethod
    def default_prompt(self) -> Tensor:
        """To stand in the default pose, at the mean height of training."""

    @abstractmethod
    def at_phase(self, prompt: Tensor, clock: Tensor) -> Tensor:
        """Moves a steady prompt along the mean stride, to the clock's phase."""

    @abstractmethod
    def correction(self, obs: Groups, prompt: Tensor) -> Tensor:
        """The actor's mean output, for the joints that are in no limb."""

    @abstractmethod
    def action(self, prompt: Tensor, correction: Tensor) -> Tensor: ...

    def forward(self, obs: Groups, prompt: Tensor) -> Tensor:
        prompt = self.at_phase(prompt, obs["clock"])
        if not self.mirrors:
            return self.action(prompt, self.correction(obs, prompt))
        # The actor is only nearly symmetric, and would veer to one side. Its mean with its mirror image does not.
        both = {name: torch.cat([x, self.mirrors[name](x)]) for name, x in {**obs, "prompt": prompt}.items()}
        actions = self.action(both["prompt"], self.correction(both, both["prompt"])).unflatten(0, (2, -1))
        return (actions[0] + self.mirrors["action"](actions[1])) / 2

    def replay_mirrors(self, *prompt_extras: str) -> dict[str, Callable[[Tensor], Tensor]]:
        """For each column of the replay, a function that mirrors half of its rows in place."""
        robot, body = self.layout.robot, self.layout.body_joints
        order, signs = robot.action_mirror.order, robot.action_mirror.signs
        correction = Mirror(tuple(body.index(order[joint]) for joint in body), tuple(signs[joint] for joint in body))
        mirrors = {f"obs.{name}": mirror for name, mirror in robot.mirrors.items()} | {"action": robot.action_mirror}
        mirrors |= {f"extras.{name}": self.prompt_mirror for name in prompt_extras}
        mirrors |= {"extras.correction": correction, "extras.last_correction": correction}
        return {column: Reflection(mirror).to(self.layout.reach.device).half_ for column, mirror in mirrors.items()}


class ReferenceModel(PromptModel):
    """A reward's prompt weighs a state by r softmax(sharpness r), and is steady."""

    def __init__(
        self, policy: ReferencePolicy, encoder: nn.Module, sharpness: float = 10, limbs: Sequence[Sequence[int]] = ()
    ) -> None:
        super().__init__(policy, encoder, len(policy.prompt_mirror.order), False, policy.layout.reach.device)
        self._layout, self._sharpness = policy.layout, sharpness
        self._limbs = limbs or policy.layout.robot.limbs

    def default_prompt(self) -> Tensor:
        return self.actor.default_prompt()

    def project(self, z: Tensor) -> Tensor:
        """Only the steady flag has a range. The policy rescales a task vector itself."""
        return torch.cat([z[..., :-1], z[..., -1:].clamp(0, 1)], -1)

    def reward_z(self, obs: rlx.Obs, rewards: Tensor, weighted: bool) -> Tensor:
        codes, references = self.encode(obs).tensor_split([-self._layout.size], 1)
        # With a peak of 1, the softmax also finds the best states of a reward that none earns in full.
        weights = mean_weights(rewards / rewards.abs().amax(1, keepdim=True), weighted, self._sharpness)
        mean = weights @ references
        mean[:, -1] = 1
        # An arm is high when it points forward and when it points sideways, but not in the mean of the two.
        best, rows = weights.topk(min(_CANDIDATES, len(references)))
        for limb in map(list, self._limbs if weighted else ()):
            mean[:, limb] = _commonest(references[:, limb][rows], best)
        return torch.cat([weights @ codes, self._layout.consistent(mean)], 1)


def _commonest(poses: Tensor, weights: Tensor) -> Tensor:
    """For each task, the mean of the poses near the one that has the most weight around it."""
    around = torch.exp(-((torch.cdist(poses, poses) / _SIMILAR_RADIANS) ** 2)) * weights[:, None]
    chosen = around[torch.arange(len(poses)), around.sum(2).argmax(1)]
    return (chosen[..., None] * poses).sum(1) / chosen.sum(1, keepdim=True)
