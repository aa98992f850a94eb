"""The policy and B as modules that stand alone, on rows that hold their inputs side by side."""

import copy

import rlx
from rlx_bfm_lite.code import GROUPS
from rlx_bfm_lite.networks import Policy
from rlx_fb import OnRows


def exported_networks(policy: Policy, env: rlx.EnvSpec, action_repeat: int) -> rlx.ExportedNetworks:
    policy = copy.deepcopy(policy).cpu()
    groups, code = policy.groups, policy.code

    def sizes(names: tuple[str, ...]) -> dict[str, int]:
        return {name: env.groups[name].shape[0] for name in names}

    return rlx.ExportedNetworks(
        actor=OnRows(policy, sizes(groups), code.size).eval(),
        actor_groups=groups,
        encoder=OnRows(code, sizes(GROUPS)).eval(),
        encoder_groups=GROUPS,
        prompt_size=code.size,
        prompt_length=None,
        action_repeat=action_repeat,
    )
