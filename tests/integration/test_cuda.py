"""Each agent trains, saves and resumes on CUDA: on a real GPU if there is one, and otherwise on a simulated one."""

import shutil
import warnings
from contextlib import contextmanager, nullcontext

import pytest
import torch

import rlx
from rlx_baselines import PPO, SAC
from rlx_bfm_lite import BFMLite
from rlx_defmarl import TeamPpo
from rlx_fb import FB
from tests.core.helpers import refusal, results, saved_parts
from tests.integration import tiny
from tests.integration.simulated_cuda import WAIT, simulated_cuda
from tests.plugins.fb.small import recipe as point_recipe

pytestmark = pytest.mark.filterwarnings(f"ignore:{WAIT}", "ignore:Synchronization debug mode")


@pytest.fixture(autouse=True)
def cuda():
    with nullcontext() if torch.cuda.is_available() else simulated_cuda():
        yield


@contextmanager
def noted_waits():
    """Gives a list, which afterwards has the place of each wait for the GPU."""
    places = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield places
        finally:
            torch.cuda.set_sync_debug_mode("default")
    places += [f"{each.filename}:{each.lineno}" for each in caught if WAIT in str(each.message)]


def on_point(name, **agent):
    recipe = point_recipe("fb", 128) | {"evaluators": {}}
    recipe["agent"] = {"type": name, **agent} if name in ("sac", "ppo") else recipe["agent"] | {"type": name, **agent}
    return recipe | ({"buffers": {"rollout": {"type": "episodes"}}} if name == "ppo" else {})


def fb_cpr_aux():
    recipe = tiny.fb_cpr_aux()
    recipe["agent"] |= {"lr_decay_updates": 8, "max_grad_norm": 1.0, "q_coef": 0.1, "z_dim": 2}
    return recipe | {"train": {"env_steps": 128, "log_every": 32}}


def team(name, **agent):
    recipe = tiny.defmarl()
    recipe["agent"] |= {"type": name, **agent}
    return recipe | {"train": {"env_steps": 64}}


def on_g1(recipe):
    recipe |= {"evaluators": None, "prioritizer": None}
    return recipe | {"train": {"env_steps": 64, "overlap": False}}


NOVELTY = {"novelty": {"width": 8, "gather_updates": 2}, "frontier": {"window": 2, "candidates": 16}}
CASES = {
    "fb": (FB, lambda _: on_point("fb")),
    "fb_frontier": (FB, lambda _: on_point("fb_frontier", p_goal=0, **NOVELTY)),
    "fb_cpr_aux": (FB, lambda _: fb_cpr_aux()),
    "bfm_lite": (BFMLite, lambda folder: on_g1(tiny.bfm_lite(folder))),
    "bfm_zero": (FB, lambda folder: on_g1(tiny.bfm_zero(folder))),
    "sac": (SAC, lambda _: on_point("sac", width=8, warmup_steps=32, updates_per_step=0.05, return_steps=2)),
    "ppo": (PPO, lambda _: on_point("ppo", width=8, rollout_steps=4, epochs=2, batch_size=32)),
    "defmarl": (TeamPpo, lambda _: team("defmarl")),
    "defmarl, nearest": (TeamPpo, lambda _: team("defmarl", network={"nearest": 2, "rnn": "none"})),
    "informarl": (TeamPpo, lambda _: team("informarl")),
    "mappo_lagrangian": (TeamPpo, lambda _: team("mappo_lagrangian")),
}


@pytest.mark.parametrize("case", CASES)
def test_an_update_waits_only_for_its_metrics_and_a_run_resumes_exactly(case, tmp_path, monkeypatch):
    agent_type, make_recipe = CASES[case]
    recipe, update, waits = make_recipe(tmp_path) | {"device": "cuda"}, agent_type.update, []

    def watched(agent, buffers):
        with noted_waits() as places:
            metrics = update(agent, buffers)
        waits.append(places)
        return metrics

    monkeypatch.setattr(agent_type, "update", watched)
    steps = recipe["train"]["env_steps"] * 3 // 4
    whole = rlx.run(recipe, {"train.checkpoint_every": steps, "train.keep_checkpoints": None}, tmp_path / "whole")
    # PPO also fetches a rollout's values, to compute the advantages on the host.
    assert {len(places) for places in waits} == {2 if case == "ppo" else 1}, max(waits, key=len)

    updates = len(waits)
    (earlier,) = shutil.copytree(whole.folder, tmp_path / "parts").glob(f"checkpoints/*-step-{steps}")
    rlx.resume(earlier, trust_code=True)
    assert updates < len(waits) < 2 * updates
    assert saved_parts(tmp_path / "parts") == saved_parts(whole.folder)


@pytest.mark.parametrize("replay", ["trajectories", "transitions"])
def test_a_captured_update_on_a_replay_on_the_device_gives_the_same_run(replay, tmp_path):
    recipe = fb_cpr_aux() | {"device": "cuda", "evaluators": None, "prioritizer": None, "train": {"env_steps": 80}}
    recipe["train"]["log_every"] = 16
    recipe["buffers"]["replay"] = {"type": replay, "capacity": 96}
    fast = {"agent.capture": True, "buffers.replay.on_device": True, "buffers.expert.on_device": True}
    plain = rlx.run(recipe, {"train.env_steps": 128}, tmp_path / "plain")
    rlx.run(recipe, fast, tmp_path / "fast")
    rlx.resume(tmp_path / "fast", {"train.env_steps": 128}, trust_code=True)
    assert saved_parts(tmp_path / "fast") == saved_parts(plain.folder)
    assert results(tmp_path / "fast")[-1] == results(plain.folder)[-1]


def test_a_run_from_a_gpu_goes_on_on_the_cpu(tmp_path):
    rlx.run(fb_cpr_aux(), {"device": "cuda", "agent.capture": True, "buffers.replay.on_device": True}, tmp_path / "run")
    run = rlx.resume(tmp_path / "run", {"device": "cpu", "train.env_steps": 160}, trust_code=True)
    assert run.summary["updates"] == 14


def test_agents_that_cannot_use_the_device_options_refuse_them():
    recipe = on_point("fb_rnd")
    assert "buffers.replay (trajectories): on_device" in refusal(recipe, "buffers.replay.on_device=true")
    assert "agent.capture" in refusal(recipe, "agent.capture=true")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(3)[x.long()],
        lambda x: x.numpy(),
        lambda x: x.normal_(generator=torch.Generator()),
    ],
)
def test_the_device_refuses_tensors_of_the_host(mistake):
    with pytest.raises((RuntimeError, TypeError)):
        mistake(torch.ones(3, device="cuda"))


@pytest.mark.parametrize(
    ("action", "waits"),
    [
        (lambda x: x.sum().item(), True),
        (lambda x: bool(x.isfinite().all()), True),
        (lambda x: x[x > 0], True),
        (lambda x: x[[0, 2]], True),
        (lambda x: x.cpu(), True),
        (lambda x: torch.ones(3).to(x.device), True),
        (lambda x: torch.tensor([1.0], device=x.device), True),
        (lambda x: torch.ones(3).pin_memory().to(x.device, non_blocking=True), False),
        (lambda x: torch.where(x > 0, x, 0)[x.long()] * torch.tensor(2.0), False),
    ],
)
def test_waits_are_noticed(action, waits):
    x = torch.ones(3, device="cuda")
    with noted_waits() as places:
        action(x)
    assert bool(places) == waits
