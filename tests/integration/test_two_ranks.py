"""The shipped agents under torchrun, with two gloo ranks."""

import numpy as np
import pytest

import rlx
from rlx._storage.checkpoints import Checkpoint
from tests.core.helpers import ROOT, checkpoints, results, saved_parts, two_ranks


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        two_ranks("-m", "tests.integration.ranks", folder)
    return folder


@pytest.fixture(params=["fb_cpr_aux", "defmarl"])
def folder(request, trained):
    return trained / request.param


def test_weights_and_normalisers_are_identical_though_the_data_is_not(folder):
    checkpoint = Checkpoint(checkpoints(folder / "whole")[-1])
    first, second = (checkpoint.read("agent", rank)["weights"] for rank in (0, 1))
    if folder.name == "fb_cpr_aux":
        assert any("normalizer" in name for name in first)
    assert [name for name in first if not np.array_equal(first[name], second[name])] == []
    seen = [checkpoint.read("observations", rank) for rank in (0, 1)]
    assert not all(np.array_equal(seen[0][group], seen[1][group]) for group in seen[0])


def test_evaluation_is_logged_once(folder):
    steps = [row["step"] for row in rlx.load(folder / "whole").history() if any("eval/" in name for name in row)]
    assert steps == {"fb_cpr_aux": [0, 96, 192, 256], "defmarl": [0, 128, 192]}[folder.name]


def test_both_shards_resume_exactly(folder):
    assert "agent.rank1.safetensors" in saved_parts(folder / "whole")
    assert saved_parts(folder / "stopped") == saved_parts(folder / "whole")
    assert results(folder / "stopped") == results(folder / "whole")
