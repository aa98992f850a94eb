"""The policy and B as modules that stand alone, on rows that hold their inputs side by side."""

import copy

from torch import Tensor, nn

import rlx
from rlx_bfm_lite.code import GROUPS
from rlx_bfm_lite.networks import Policy


def exported_networks(policy: Policy, env: rlx.EnvSpec, action_repeat: int) -> rlx.ExportedNetworks:
    policy = copy.deepcopy(policy).cpu()
    groups, code = policy.groups, policy.gait.code

    def sizes(names: tuple[str, ...]) -> dict[str, int]:
        return {name: env.groups[name].shape[0] for name in names}

    return rlx.ExportedNetworks(
        actor=_OnRows(policy, sizes(groups), code.size).eval(),
        actor_groups=groups,
        encoder=_OnRows(code, sizes(GROUPS)).eval(),
        encoder_groups=GROUPS,
        prompt_size=code.size,
        prompt_length=None,
        action_repeat=action_repeat,
    )


class _OnRows(nn.Module):
    """Calls a module with the groups at the start of each row, and then with any further parts."""

    def __init__(self, module: nn.Module, groups: dict[str, int], *further: int) -> None:
        super().__init__()
        self.module, self._names, self._sizes = module, list(groups), [*groups.values(), *further]

    def forward(self, rows: Tensor) -> Tensor:
        parts = rows.split(self._sizes, -1)
        return self.module(dict(zip(self._names, parts, strict=False)), *parts[len(self._names) :])
