"""What the toolkit offers beyond the needs of FB, whose tests cover the rest."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import rlx
from rlx_toolkit import Blueprint, Inputs, Network, ObsNormalizer, PolicyActor, PromptFollower, Trained, torch_tools


def test_layers_of_any_kind_and_bare_parameters_are_initialized():
    ones = torch.ones(2)  # Unlike the layers, this is not on the meta device.
    with torch.device("meta"):
        network = Network(Inputs((), 0))
        network.filter, network.norm, network.shift = nn.Conv1d(2, 3, 4), nn.RMSNorm(3), nn.Parameter(ones)
    built = Trained(Blueprint(network, lr=0, weight_decay=0), torch.Generator(), rlx.Group()).frozen
    rows = built.filter.weight.flatten(1)
    torch.testing.assert_close(rows @ rows.T, torch.eye(3))
    assert [each.tolist() for each in (built.filter.bias, built.norm.weight, built.shift)] == [
        [0] * 3,
        [1] * 3,
        [0] * 2,
    ]


def test_pooled_statistics_count_the_distance_between_batches():
    normalizer = ObsNormalizer({"x": 1}, True, torch.device("cpu"), rlx.Group())
    normalizer.pool({"x": torch.tensor([[-1.0], [1]])}, share=1)
    normalizer.pool({"x": torch.tensor([[7.0], [9]])}, share=0.25)
    # Each batch has variance 2, and their means add 0.75 * 2^2 + 0.25 * 6^2.
    assert normalizer.tensors()["x"].tolist() == [[2], [14]]
    assert normalizer.restore({"x": torch.ones(1, 1)})["x"].item() == pytest.approx(2 + 14**0.5)


def test_a_policy_actor_holds_its_action():
    actor = PolicyActor(lambda obs: torch.as_tensor(obs["x"]), repeat=2)
    assert [actor.act({"x": np.full((1, 1), step)}).action.item() for step in range(5)] == [0, 0, 2, 2, 4]


def test_a_copy_of_an_actor_follows_its_own_prompt():
    actor = PromptFollower(lambda obs, prompt: -prompt, np.ones((1, 1)), torch.device("cpu"))
    twin = copy.deepcopy(actor)
    twin.prompt = np.full((1, 1), 2.0)
    assert [each.act({}).action.item() for each in (actor, twin)] == [-1, -2]


def test_a_gpu_that_this_build_has_no_kernels_for_is_not_used(monkeypatch, capsys):
    def no_kernel(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert torch_tools.resolve_device("auto").type == "cpu"
    assert "no kernel image" in capsys.readouterr().err
    with pytest.raises(rlx.InputError, match="cannot run on the GPU"):
        torch_tools.resolve_device("cuda")
