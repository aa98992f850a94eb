"""Reset functions, and reward functions on stored states."""

import copy
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy import stats

import rlx
from rlx_world import World

HOPPER = str(Path(__file__).parents[2] / "contracts/hopper.xml")


def scatter(model, qpos, qvel, random):
    return qpos + random.uniform([-1, 10], [1, 12]), random.normal(3, 2, size=model.nv)


def scattered(num_envs, **settings):
    return World("double_pendulum", num_envs=num_envs, threads=1, reset=scatter, **settings)


def test_episodes_start_where_the_reset_function_draws_them():
    simulator = scattered(2000).simulator
    columns = np.column_stack([simulator.qpos, simulator.qvel]).T
    laws = stats.uniform(np.pi - 1, 2), stats.uniform(10, 2), stats.norm(3, 2), stats.norm(3, 2)
    assert min(stats.kstest(column, law.cdf).pvalue for column, law in zip(columns, laws, strict=True)) > 1e-3
    assert np.abs(np.corrcoef(columns) - np.eye(4)).max() < 0.1


def test_a_worlds_starts_depend_on_the_seed_and_not_on_other_worlds():
    alone, together = scattered(3), scattered(5)
    together.reset([0, 4])
    assert (alone.reset([2]) == together.reset([1, 2])[1]).all()
    assert (scattered(3, seed=1).reset() != scattered(3).reset()).all()


def test_a_restored_world_draws_the_same_starts():
    world, restored, action = scattered(3, episode_steps=2), scattered(3, episode_steps=2, seed=1), np.ones((3, 2))
    world.step(action)
    restored.load_state_dict(copy.deepcopy(world.state_dict()))
    for _ in range(5):
        assert (world.step(action).obs == restored.step(action).obs).all()


def test_a_recipe_names_it():
    env = rlx.make_env({"env": {"type": "double_pendulum", "reset": f"{__name__}:scatter"}})
    assert (env.task_starts()[:, 1] >= 10).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda model, qpos, qvel, random: None, r"shapes \(2, 1\) and \(2, 1\), not NoneType"),
        (lambda model, qpos, qvel, random: (qpos[0], qvel), r"not float64 of shape \(1,\) and"),
        (lambda model, qpos, qvel, random: (qpos * np.nan, qvel), "not finite"),
        (lambda model, state: state, "failed on the starting state"),
    ],
)
def test_a_broken_reset_function_is_named(function, message):
    with pytest.raises(rlx.InputError, match=f"^reset .*{message}"):
        World("pendulum", reset=function)


@pytest.mark.parametrize("field", ["xpos", "subtree_linvel", "subtree_angmom", "cfrc_ext", "energy", "qacc"])
def test_stored_states_get_the_derived_fields_of_mujoco(field):
    env = rlx.make_env({"env": {"type": "mujoco", "model": HOPPER, "num_envs": 1}})
    model, rng, expected = mujoco.MjModel.from_xml_path(HOPPER), np.random.default_rng(0), []
    data, sensors = mujoco.MjData(model), env.world.model.nsensor
    qpos = model.qpos0 + rng.uniform(-0.5, 0.5, (20, model.nq))
    qvel, weights = rng.normal(size=(20, model.nv)), rng.normal(size=getattr(data, field).size)
    for data.qpos, data.qvel in zip(qpos, qvel, strict=True):
        data.ctrl = model.actuator_ctrlrange.mean(axis=1)
        mujoco.mj_forward(model, data)
        for fill in (mujoco.mj_subtreeVel, mujoco.mj_rnePostConstraint, mujoco.mj_energyPos, mujoco.mj_energyVel):
            fill(model, data)
        expected.append(getattr(data, field).ravel() @ weights)

    def reward(model, state, action):
        return getattr(state, field).reshape(len(action), -1) @ weights

    assert np.std(expected) > 0.01
    assert env.function_rewards([reward], np.hstack([qpos, qvel]))[0] == pytest.approx(expected, rel=1e-4)
    assert env.world.model.nsensor == sensors
