"""Whole updates against the plain reference."""

import dataclasses

import numpy as np
import pytest
import torch

import rlx
from tests.plugins.fb.reference import Reference
from tests.plugins.fb.small import AGENTS, ConstantMean, build, online_weights, recipe

RESIDUAL = {"kind": "residual", "layers": 2, "embedding_layers": 3}
VARIANTS = {
    "defaults": {},
    "every option": {
        "forward": RESIDUAL | {"members": 3, "pessimism": 0.3, "tau": 0.2},
        "actor": RESIDUAL | {"pessimism": 0.2, "std": 0.6, "noise_clip": 0.9, "action_penalty": 0.5, "lr": 2e-3},
        "backward": {"layers": 3, "lr": 5e-4},
        "critic": {"members": 3, "pessimism": 0.1, "tau": 0.3, "lr": 3e-4},
        "aux_critic": RESIDUAL | {"pessimism": 0.7, "tau": 0.4, "width": 16, "discount": 0.3},
        "discriminator": {"weight_decay": 0.2, "gp_coef": 3, "layers": 3},
        "z_dim": 3,
        "ortho_coef": 7,
        "q_coef": 0.1,
        "weight_decay": 0.05,
        "max_grad_norm": 0.5,
        "reg_coef": 0.3,
        "aux_coef": 0.7,
        "aux_weights": {"height": 0.5},
        "center_aux": True,
        "scale_aux": True,
    },
    "nothing normalised, one member": {
        **{name: {"members": 1} for name in ("forward", "critic", "aux_critic")},
        "backward": {"normalize": False},
        "normalize_z": False,
        "normalize_obs": False,
        "scale_reg": False,
        "p_relabel": 0,
    },
    "matching a linear B": {
        **{name: {"embedding_layers": 0, "shortcut": True, "members": 1} for name in ("forward", "aux_critic")},
        "actor": {"embedding_layers": 0, "shortcut": True, "overshoot_penalty": 0.8, "compare_decoded": True},
        "backward": {"layers": 0, "normalize": False},
        "normalize_z": False,
        "z_dim": 3,
    },
}


class SomeTerminate:
    """A replay in which every fourth transition is a true end."""

    def __init__(self, replay):
        self.replay = replay

    def sample(self, rows):
        return dataclasses.replace(self.replay.sample(rows), terminated=np.arange(rows) % 4 == 0)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", AGENTS)
def test_losses_gradients_and_weights_equal_the_reference(name, variant):
    ours, theirs = (build(name, **VARIANTS[variant]) for _ in range(2))
    for parts in (ours, theirs):
        parts.buffers["replay"] = SomeTerminate(parts.buffers["replay"])
    reference = Reference(theirs.agent, aux_weights=[-1, 0.5 if variant == "every option" else 0])

    for _ in range(4):
        metrics, expected = ours.agent.update(ours.buffers), reference.update(theirs.buffers)
        assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=2e-3, abs=1e-4)
        # Adam's first moment is a running mean of the gradients.
        for key, stored in ours.agent.state_dict()["optimizers"].items():
            moment = torch.cat([each["exp_avg"].flatten() for each in reference.moments(key)]).numpy()
            assert np.linalg.norm(stored["exp_avg"] - moment) < 2e-3 * np.linalg.norm(moment), key

    for key, network in ours.agent.networks.items():
        torch.testing.assert_close(network.online.state_dict(), reference.nets[key].state_dict(), atol=2e-4, rtol=0)
        if key in reference.targets:
            torch.testing.assert_close(
                network.target.state_dict(), reference.targets[key].state_dict(), atol=1e-4, rtol=0
            )


def test_rates_fall_to_a_tenth_and_a_restored_agent_goes_on_from_its_place():
    def rates(parts):
        before = online_weights(parts.agent)
        parts.agent.update(parts.buffers)
        steps = before - online_weights(parts.agent)
        return [steps.min(), steps.max()]

    first, second = (build("fb_cpr_aux", lr_decay_updates=3, group=ConstantMean()) for _ in range(2))
    seen = [rates(first), rates(first)]
    second.agent.load_state_dict(first.agent.state_dict())
    seen += [rates(second) for _ in range(3)]
    assert seen == [pytest.approx([rate] * 2, rel=1e-2) for rate in (1e-3, 7e-4, 4e-4, 1e-4, 1e-4)]


def test_bfloat16_gives_nearly_the_losses_of_float32():
    exact, rounded = build("fb_cpr_aux"), build("fb_cpr_aux", precision="bfloat16")
    expected, metrics = exact.agent.update(exact.buffers), rounded.agent.update(rounded.buffers)
    assert metrics != expected
    assert metrics == pytest.approx(expected, rel=0.05, abs=0.05)


@pytest.mark.parametrize("is_fast", [False, True])
def test_auto_precision_follows_the_processor(monkeypatch, is_fast):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_fast})
    auto, fixed = build("fb", precision="auto"), build("fb", precision="bfloat16" if is_fast else "float32")
    assert auto.agent.update(auto.buffers) == fixed.agent.update(fixed.buffers)


@pytest.fixture
def fresh_compiler():
    yield
    torch.compiler.reset()


def test_without_a_compiler_training_is_refused_and_a_stored_run_still_acts(fresh_compiler, tmp_path):
    compiling = recipe("fb", 16, compile=True) | {"evaluators": {}}
    stored = rlx.store(compiling, build("fb").agent.state_dict(), out=tmp_path / "stored")
    with torch._inductor.config.patch({"cpp.cxx": (str(tmp_path / "absent"),)}):
        with pytest.raises(rlx.InputError, match=r"agent\.compile: .*C\+\+ compiler.*agent\.compile=false"):
            rlx.run(compiling, out=tmp_path / "run")
        assert stored.agent.actor(1).prompt.shape == (1, compiling["agent"]["z_dim"])


def test_compiled_updates_give_the_same_result_without_breaks_or_recompiling(fresh_compiler):
    products = []

    def run_as_traced(graph, inputs):
        products.append("baddbmm" in graph.code)
        return graph

    eager, compiled = build("fb_cpr_aux"), build("fb_cpr_aux", compile=True)
    for is_first in (True, False):
        products.clear()
        with torch.compiler.set_stance(force_backend=run_as_traced), torch._dynamo.error_on_graph_break(True):
            metrics = compiled.agent.update(compiled.buffers)
        assert metrics == pytest.approx(eager.agent.update(eager.buffers))
        assert any(products) if is_first else not products
