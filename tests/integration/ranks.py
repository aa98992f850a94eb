"""What each of the two processes of `test_two_ranks.py` does. It leaves what it saw in the folder that it is given."""

import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import rlx
from rlx._distributed import current_group
from rlx._torch_group import TorchGroup
from tests.integration import tiny
from tests.integration.stopping import run_until_stopped


def run_and_watch(recipe, folder, rank):
    """Keeps each optimiser step's gradient as this rank computed it and as the optimiser got it."""
    average, gather, adam = TorchGroup.average, TorchGroup.gather, torch._fused_adam_
    latest, own, applied, shares = {}, [], [], []

    def watched_average(group, values):
        latest["values"] = torch.as_tensor(values).clone()
        average(group, values)

    def watched_gather(group, value):
        if sys._getframe(1).f_globals["__name__"] in ("rlx_emd.tracking", "rlx_defmarl.safety"):
            shares.append(len(value))
        return gather(group, value)

    def watched_adam(weights, gradients, *arguments, **settings):
        own.append(latest["values"].numpy())
        applied.append(torch.cat([gradient.flatten() for gradient in gradients]).numpy())
        adam(weights, gradients, *arguments, **settings)

    with (
        mock.patch.object(torch, "_fused_adam_", watched_adam),
        mock.patch.multiple(TorchGroup, average=watched_average, gather=watched_gather),
    ):
        rlx.run(recipe, out=folder / "whole")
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
