import copy

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_world import Simulator
from tests.plugins.world.models import BALL


def plain_loop(model, controls, substeps):
    """The whole state after each row of controls, from one MjData."""
    data, kind = mujoco.MjData(model), mujoco.mjtState.mjSTATE_INTEGRATION
    states = np.empty((len(controls), mujoco.mj_stateSize(model, kind)))
    for state, control in zip(states, controls, strict=True):
        data.ctrl = control
        for _ in range(substeps):
            mujoco.mj_step(model, data)
        mujoco.mj_getState(model, data, state, kind)
    assert data.ncon, "the comparison should cover contacts"
    return states


def drive(simulator, controls):
    states = []
    for control in controls:
        simulator.ctrl[:] = control
        assert not simulator.step(3).any()
        states.append(simulator.get_state())
    return np.array(states)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_worlds_move_as_in_a_plain_loop_even_across_a_restore(walker, threads):
    model, controls = walker.compile(), np.random.default_rng(0).uniform(-1, 1, (60, 5, 2))
    first, second = (Simulator(model, 5, threads) for _ in range(2))
    states = drive(first, controls[:30])
    drive(second, controls[40:])
    second.set_state(first.get_state())
    states = np.concatenate([states, drive(second, controls[30:])])
    for index in range(5):
        assert_array_equal(states[:, index], plain_loop(model, controls[:, index], 3))


def test_parameters_act_as_an_edited_model_does_and_are_saved(walker):
    model, controls = walker.compile(), np.random.default_rng(1).uniform(-1, 1, (60, 2, 2))
    edited = copy.copy(model)
    edited.body_mass[1] *= 2
    edited.body_ipos[1] += 0.03
    edited.geom_friction[:, 0] = 0.3
    edited.actuator_gainprm[1, 0] = 1.5
    mujoco.mj_setConst(edited, mujoco.MjData(edited))
    simulator, restored = Simulator(model, 2), Simulator(model, 2)
    names = ("body_mass", "body_ipos", "geom_friction", "actuator_gainprm")
    simulator.set_parameters({name: getattr(edited, name) for name in names}, [1])
    restored.set_parameters({"opt.gravity": [0, 0, -1]})
    restored.load_state_dict(simulator.state_dict())

    assert_array_equal(restored.get_parameter("body_mass"), [model.body_mass, edited.body_mass])
    for each in (simulator, restored):
        states = drive(each, controls)
        assert_array_equal(states[:, 0], plain_loop(model, controls[:, 0], 3))
        assert_array_equal(states[:, 1], plain_loop(edited, controls[:, 1], 3))


def test_link_poses_describe_the_state_after_the_last_substep(walker):
    simulator = Simulator(walker.compile(), 2)
    positions = simulator.bind("xpos")
    simulator.step(4)
    assert simulator.qpos[0, 2] < 0.35
    assert_array_equal(positions[:, 1], simulator.qpos[:, :3])


@pytest.mark.parametrize(("field", "value"), [("qpos", np.nan), ("qvel", np.inf), ("qvel", 1e12), ("ctrl", np.nan)])
def test_a_diverged_world_is_named_and_left_finite(walker, field, value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulator, untouched = Simulator(walker.compile(), 3), Simulator(walker.compile(), 3)
    getattr(simulator, field)[1, 0] = value
    assert simulator.step(4).tolist() == [False, True, False]
    assert_array_equal(simulator.get_state([1]), untouched.get_state([1]))
    untouched.step(4)
    assert_array_equal(simulator.get_state([0, 2]), untouched.get_state([0, 2]))
    assert not simulator.step(4).any()
    assert not list(tmp_path.iterdir())


def test_divergence_in_the_last_substep_is_reported_in_that_step():
    simulator = Simulator(mujoco.MjModel.from_xml_string(BALL), 2)
    simulator.qpos[0, 0], simulator.qvel[0, 0] = 0.9999e10, 0.9e10
    assert simulator.step(1).tolist() == [True, False]


def test_an_engine_error_counts_as_divergence(walker):
    walker.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1="hip", active=False)
    simulator = Simulator(walker.compile(), 3)
    simulator._batch.expand("eq_type")[1] = 99
    simulator.bind("eq_active")[1] = 1
    assert simulator.step().tolist() == [False, True, False]
    assert simulator.time.tolist() == [0.004, 0, 0.004]


def test_a_push_is_in_the_world_frame():
    simulator = Simulator(mujoco.MjModel.from_xml_string(BALL), 2)
    simulator.push([1, 2, 0], [3, 0, 0], [1])
    # The ball is turned a quarter about z, so the world's x is its -y.
    assert_allclose(simulator.qvel, [[0] * 6, [1, 2, 0, 0, -3, 0]], atol=1e-12)


def test_energy_follows_each_worlds_own_mass():
    simulator = Simulator(mujoco.MjModel.from_xml_string(BALL), 2)
    simulator.set_parameters({"body_mass": [[0, 2], [0, 4]]})
    simulator.qvel[:, 0] = 3
    assert_allclose(simulator.energy(), [[9, 18], [9.81, 19.62]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda simulator: simulator.set_parameters({"mass": 1}), "not a field"),
        (lambda simulator: simulator.set_parameters({"body_mass": [1, 2, 3]}), r"shape \(3, 2\)"),
        (lambda simulator: simulator.set_state(simulator.get_state() * np.nan), "not finite"),
        (lambda simulator: simulator.get_state([2, 0]), "ascending"),
        (lambda simulator: simulator.step(1, [3]), "from 0 to 2"),
        (lambda simulator: simulator.push([1, 0, 0], body="nose"), "nose"),
        (lambda simulator: simulator.load_state_dict(Simulator(simulator.model, 2).state_dict()), "number of worlds"),
    ],
)
def test_mistakes_change_nothing(call, message):
    simulator = Simulator(mujoco.MjModel.from_xml_string(BALL), 3)
    simulator.step(5)
    before = simulator.get_state()
    with pytest.raises(rlx.InputError, match=message):
        call(simulator)
    assert_array_equal(simulator.get_state(), before)
