import json

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose

import rlx
from rlx_defmarl import Graph
from rlx_export import export_deploy, export_onnx
from rlx_export.controller import open_session
from tests.integration import tiny


def searching_run(folder, overrides):
    """Its policy reacts to its inputs, and its critic crosses the margin at a budget that depends on the state."""
    run = rlx.run(tiny.defmarl(), {"train.env_steps": 32, "env.side": 0.6, "agent.z_max": 2, **overrides}, folder)
    policy, critic = (run.agent.networks[name].requires_grad_(False) for name in ("policy", "constraint_value"))
    policy.before_output.weight.normal_(std=0.2, generator=torch.Generator().manual_seed(0))
    critic.output.weight[1], critic.output.bias[1] = critic.output.weight[0], critic.output.bias[0]
    env = run.make_env(1, num_envs=8)
    graph = Graph(*(torch.tensor(env.reset()[name][None]) for name in ("nodes", "edges")), 4)
    ends = run.agent.budget.low, run.agent.budget.high
    low, high = (critic(graph, torch.full((1, 8, 1), z), critic.blank_state(8, 3))[0].median() for z in ends)
    critic.output.weight *= (low - high).sign()
    critic.output.bias[:] = (low - high).sign() * (critic.output.bias - (low + high) / 2) - 0.4
    return run, env


@pytest.mark.parametrize(
    ("overrides", "rows"),
    [({}, 3), ({"agent.network.nearest": [2, 1, 2], "agent.network.facing": 1, "agent.network.rnn": "none"}, 1)],
    ids=["graph", "nearest"],
)
def test_every_agent_can_run_the_file_and_finds_the_actors_budget(tmp_path, caplog, overrides, rows):
    run, env = searching_run(tmp_path / "run", overrides)
    export_onnx(run, tmp_path / "agent.onnx")
    assert not [record.message for record in caplog.records if record.name.startswith("onnxscript")]
    model = onnx.load(tmp_path / "agent.onnx")
    assert {entry.key: json.loads(entry.value) for entry in model.metadata_props}["control_period"] == 0.03
    session, ports = open_session(tmp_path / "agent.onnx"), [port.name for port in model.graph.input]
    sizes = [port.type.tensor_type.shape.dim[0].dim_value for port in model.graph.input[2:]]
    states = {place: [np.zeros(size, np.float32) for size in sizes] for place in np.ndindex(8, 3)}
    obs, actor, budgets = env.reset(), run.agent.actor(8), []
    for _ in range(3):
        decision = actor.act(obs)
        for place, state in states.items():
            order = np.r_[np.roll(range(3), -place[1]), 3 : obs["nodes"].shape[1]]
            nodes, edges = obs["nodes"][place[0], order], obs["edges"][place[0]][order[:rows]][:, order]
            action, z, infeasible, *states[place] = session.run(
                None, dict(zip(ports, [nodes, edges, *state], strict=True))
            )
            assert_allclose(action, decision.action[place], atol=1e-3)
            assert z == pytest.approx(decision.extras["z"][place], abs=1e-3)
            assert infeasible == decision.extras["infeasible"][place]
            budgets.append(float(z))
        obs = env.step(decision.action).obs
    # Besides both ends of the range, the search found budgets between them.
    assert (min(budgets), max(budgets)) == pytest.approx((run.agent.budget.low, run.agent.budget.high))
    assert len(set(budgets)) > 8


def test_what_one_file_cannot_do_is_refused(tmp_path):
    run = rlx.run(tiny.defmarl(), {"train.env_steps": 32, "agent.consensus": "global"}, tmp_path / "run")
    with pytest.raises(rlx.InputError, match=r"agent\.consensus=none"):
        export_onnx(run, tmp_path / "agent.onnx")
    with pytest.raises(rlx.InputError, match="use --onnx FILE"):
        export_deploy(run, tmp_path / "folder")
