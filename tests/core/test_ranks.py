"""Two processes under torchrun."""

import numpy as np
import pytest

import rlx
from rlx._storage.checkpoints import Checkpoint
from tests.core.helpers import TOY, checkpoints, results, saved_parts, two_ranks, write

pytest.importorskip("torch")

SCRIPT = f"""
import contextlib, os, sys
import numpy as np, torch
import rlx
from rlx._cli import main
from rlx_toolkit.plugin import rlx_group

group = rlx_group()
for values in (np.array([1.0, 2.0]) * (1 + 2 * group.rank), torch.tensor([1.0, 2.0]) * (1 + 2 * group.rank)):
    group.average(values)
    assert values.tolist() == [2, 4]
assert (group.gather(group.rank), group.broadcast(group.rank + 5)) == ([0, 1], 5)

# Only rank 0 hears the signal, and only rank 1 sees the metric that is not finite.
os.environ["TOY_FAULTS"] = "11:SIGINT"
with contextlib.suppress(KeyboardInterrupt):
    rlx.run({str(TOY)!r}, out="stopped")
group.gather(None)
assert rlx.load("stopped").summary["updates"] == 11
os.environ["TOY_FAULTS"] = ",".join(f"{{update}}:nan" for update in range(10 * group.rank + 1))
try:
    rlx.run({str(TOY)!r}, out="diverged")
except rlx.RunError as error:
    assert "train/loss" in str(error)
else:
    sys.exit("one rank went on")
os.environ["TOY_FAULTS"] = ""
main(["resume", "stopped"])
"""


def test_two_ranks_train_one_model_and_resume_exactly():
    done = two_ranks("-m", "rlx", "run", TOY, "--out", "whole")
    summary = rlx.load("whole").summary
    checkpoint = Checkpoint(checkpoints("whole")[-1])

    assert (summary["env_steps"], summary["updates"], summary["last"]["eval/distance/ranks"]) == (120, 42, 2)
    assert (done.stdout.count("Finished"), done.stderr.count("synthetic"), summary["diary"]) == (1, 1, {"sessions": 1})
    assert [row["step"] for row in results("whole") if "eval/distance/error" in row] == [0, 40, 80, 120]
    assert np.array_equal(checkpoint.read("agent", 0)["weights"], checkpoint.read("agent", 1)["weights"])
    assert not np.array_equal(checkpoint.read("env", 0)["points"], checkpoint.read("env", 1)["points"])
    assert checkpoint.read("env", 0)["centre"] == checkpoint.read("env", 1)["centre"] > 0.5
    with pytest.raises(rlx.InputError, match="saved by 2 process"):
        rlx.resume("whole")

    two_ranks(write("script.py", SCRIPT))
    assert saved_parts("stopped") == saved_parts("whole")
    assert results("stopped") == results("whole")
