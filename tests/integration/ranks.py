"""What each of the two processes of `test_two_ranks.py` does. It leaves what it saw in the folder that it is given."""

import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import rlx
from rlx._distributed import current_group
from rlx._torch_group import TorchGroup
from tests.integration import tiny
from tests.integration.stopping import run_until_stopped


def run_and_watch(recipe, folder, rank):
    """Keeps each optimiser step's gradient as this rank computed it and as the optimiser got it."""
    average, gather = TorchGroup.average, TorchGroup.gather
    latest, own, applied, shares = {}, [], [], []

    def watched_average(group, values):
        latest["values"] = torch.as_tensor(values).clone()
        average(group, values)

    def watched_gather(group, value):
        if sys._getframe(1).f_globals["__name__"] in ("rlx_emd.tracking", "rlx_defmarl.safety"):
            shares.append(len(value))
        return gather(group, value)

    def before_step(optimiser, *_):
        parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
        own.append(latest["values"].numpy())
        applied.append(torch.cat([item.grad.flatten() for item in parameters if item.grad is not None]).numpy())

    def before_apply(*arguments, **settings):
        own.append(latest["values"].numpy())
        applied.append(arguments[1][0].numpy())
        fused_adam(*arguments, **settings)

    # FB calls Adam's kernel itself, and Def-MARL goes through an optimiser.
    fused_adam, is_fb = torch._fused_adam_, recipe["agent"]["type"].startswith("fb")
    kernel = mock.patch.object(torch, "_fused_adam_", before_apply if is_fb else fused_adam)
    hook = register_optimizer_step_pre_hook(before_step)
    with kernel, mock.patch.multiple(TorchGroup, average=watched_average, gather=watched_gather):
        rlx.run(recipe, out=folder / "whole")
    hook.remove()
    np.savez(folder / f"own-{rank}.npz", *own)
    np.savez(folder / f"applied-{rank}.npz", *applied)
    (folder / f"shares-{rank}.json").write_text(json.dumps(shares))


if __name__ == "__main__":
    ranks = current_group()
    for name, stop in (("fb_cpr_aux", ("_update", 3)), ("defmarl", ("_collect", 11))):
        folder = Path(sys.argv[1]) / name
        recipe = getattr(tiny, name)()
        if name == "defmarl":
            # The evaluator shares out whole batches of episodes, so there must be more than one.
            recipe["evaluators"]["safety"]["episodes"] = 400
        run_and_watch(recipe, folder, ranks.rank)
        run_until_stopped(recipe, folder / "stopped", stop)
        rlx.resume(folder / "stopped", trust_code=True)
