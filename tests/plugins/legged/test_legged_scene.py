"""Payloads, terrain and exported models, on a quadruped and on the G1."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlx
from rlx_humanoid import build_model
from tests.plugins.legged import dog

STILL = np.zeros((2, 12))
UNEVEN = ["slope", "steps", "rough"]


def g1(**settings):
    return rlx.make_env({"env": {"type": "g1", "motions": None, "num_envs": 2, "threads": 1} | settings})


def ground_by_ray(model, places):
    data, hit = mujoco.MjData(model), np.zeros(1, np.int32)
    data.qpos[2] = 100
    mujoco.mj_forward(model, data)
    down = np.array([0, 0, -1.0])
    return np.array([50 - mujoco.mj_ray(model, data, np.r_[place, 50], down, None, 1, -1, hit) for place in places])


@pytest.mark.parametrize("kind", UNEVEN)
def test_heights_are_measured_from_the_ground_under_the_base(model, kind):
    env = dog.make(model, terrain=kind, num_envs=40)
    states = env.task_starts()
    states[:, :3] = np.c_[np.random.default_rng(0).uniform(-22, 22, (40, 2)), np.ones(40)]
    obs = env.start_from(states)
    ground = ground_by_ray(env.simulator.model, states[:, :2])
    assert np.ptp(ground) > 0.02
    assert_allclose(env.simulator.qpos[:, 2] - ground, 1, atol=1e-5)
    assert_allclose([obs["pose"][:, -1], obs["balance"][:, -1], obs["privileged_state"][:, 0]], 1, atol=1e-5)
    assert_allclose(env.step(np.zeros((40, 12))).info["physics"][:, 2], 1, atol=0.005)


def test_the_sizes_are_those_that_were_asked_for(model):
    places = np.c_[np.arange(9) / 2, np.zeros(9)]
    for kind, heights in {"slope": places[:, 0] * 0.07, "steps": 0.07 * np.r_[0:5, 3:-1:-1]}.items():
        env = dog.make(model, terrain={"kind": kind, "size": 0.07})
        assert_allclose(ground_by_ray(env.simulator.model, places), heights, atol=1e-6)
    rough = dog.make(model, terrain={"kind": "rough", "size": 0.07}).simulator.model
    heights = ground_by_ray(rough, np.c_[np.arange(50) / 5, np.zeros(50)] + 1e-6)
    assert_allclose([heights.min(), heights.max()], [0, 0.07], atol=1e-5)


@pytest.mark.parametrize("kind", UNEVEN)
def test_episodes_start_on_the_ground_all_over_it_and_the_robot_stands(model, kind):
    env = dog.make(model, terrain={"kind": kind, "size": 0.02}, num_envs=8, robot={"kp": 200})
    env.reset()
    feet = env.simulator.bind("xpos")[:, [env.simulator.model.body(f"{leg}_foot").id for leg in dog.LEGS]]
    gaps = feet[..., 2] - dog.PAW - ground_by_ray(env.simulator.model, feet[..., :2].reshape(-1, 2)).reshape(8, 4)
    assert gaps.min() > -0.006
    assert gaps.min(axis=1).max() < 0.025
    step = [env.step(np.zeros((8, 12))) for _ in range(50)][-1]
    assert_allclose(env.relative_height(step.info["physics"]), 1, atol=0.17)
    assert np.median(step.obs["foot_load"].sum(axis=1)) == pytest.approx(1, abs=0.1)
    assert (np.ptp(env.base_pose(step.info["physics"])[:, [0, 1, 3]], axis=0) > 3).all()


def test_a_payload_weighs_on_the_feet_and_changes_no_observation_of_a_state(model):
    groups = ["gait", "privileged_state"]
    light, heavy = (
        dog.make(model, payload=payload, robot={"kp": 200}, groups=groups)
        for payload in (None, {"mass": 5, "position": [0.1, 0, 0]})
    )
    heavy.reset()
    physics = [heavy.step(STILL) for _ in range(75)][-1].info["physics"]
    sensors = [heavy.simulator.model.sensor(f"{leg}_foot/0").adr[0] + 2 for leg in dog.LEGS]
    forces = -heavy.simulator.bind("sensordata")[0, sensors] / 9.81
    assert forces.sum() == pytest.approx(dog.MASS + 5, rel=0.01)
    assert forces[:2].sum() > forces[2:].sum()
    physics[:, 19:] = 1
    assert_allclose(heavy.observe_physics(physics)["gait"], light.observe_physics(physics)["gait"])


def test_the_g1_carries_a_payload_on_the_link_that_is_named():
    plain = g1().simulator.model
    for payload, link in ((4, "torso_link"), ({"mass": 4, "link": "left_elbow_link"}, "left_elbow_link")):
        loaded = g1(payload=payload).simulator.model
        assert loaded.body(link).subtreemass - plain.body(link).subtreemass == pytest.approx(4)
    with pytest.raises(rlx.InputError, match=r"env.payload.link: .* no link 'torso'. Did you mean torso_link\?"):
        g1(payload={"mass": 4, "link": "torso"})


@pytest.mark.parametrize("robot", ["dog", "g1"])
def test_an_exported_model_loads_again_without_its_payload_and_terrain(model, robot):
    def make(**settings):
        return g1(**settings) if robot == "g1" else dog.make(**{"model": model} | settings)

    interface = make(payload=3, terrain="steps").control_interface()
    (file := model.with_name("model.xml")).write_text(interface["mjcf"])
    exported, plain, again = mujoco.MjModel.from_xml_path(str(file)), make(), make(model=str(file))
    assert exported.body_mass.sum() == pytest.approx(plain.simulator.model.body_mass.sum() + 3, abs=1e-3)
    assert_allclose(ground_by_ray(exported, [(1, 0)]), 0.08, atol=1e-5)
    assert again.simulator.model.nbody == plain.simulator.model.nbody
    ends = []
    for env in (plain, again):
        env.start_from(plain.task_starts())
        ends.append([env.step(np.full((2, len(env.default_pose)), 0.1)) for _ in range(5)][-1].info["physics"])
    assert_allclose(*ends, atol=0.01)


@pytest.mark.parametrize(("mask", "is_idle"), [(2, True), (1, False), (0, False), (1 << 30, False)])
def test_a_shape_that_can_collide_with_nothing_gets_a_notice(tmp_path, mask, is_idle):
    spec = mujoco.MjSpec.from_string(g1().control_interface()["mjcf"])
    spec.worldbody.add_geom(name="crate", size=(0.1, 0, 0), pos=(2, 0, 0), contype=mask, conaffinity=0)
    (file := tmp_path / "scene.xml").write_text(spec.to_xml())
    assert any("crate can collide with nothing" in notice for notice in g1(model=str(file)).spec.notices) == is_idle


def test_floor_starts_lie_just_above_the_floor(model):
    downward = {"back": (-1, 0, 0), "front": (1, 0, 0), "left": (0, 1, 0), "right": (0, -1, 0)}
    env, plain = g1(groups=["pose"]), build_model()
    data, starts = mujoco.MjData(plain), env.floor_starts()
    assert_allclose(
        env.observe_physics(np.array([*starts.values()]))["pose"][:, 29:32], [*downward.values()], atol=1e-6
    )
    for state in starts.values():
        data.qpos[:] = state[:36]
        mujoco.mj_kinematics(plain, data)
        solid = np.flatnonzero(plain.geom_conaffinity)
        gaps = [mujoco.mj_geomDistance(plain, data, plain.geom("rlx_floor").id, geom, 1, None) for geom in solid]
        assert min(gaps) == pytest.approx(0.02, abs=1e-4)
    assert list(dog.make(model).floor_starts()) == ["back", "left", "right"]


def test_links_are_found_by_name(model):
    env = dog.make(model)
    states = np.tile(env.task_starts()[0], (600, 1))
    states[:, 0], states[:, 3:7] = np.arange(600), (np.sqrt(0.5), 0, 0, np.sqrt(0.5))
    expected = np.c_[np.arange(600) - 0.1, np.full(600, 0.2), np.full(600, dog.PAW)]
    assert_allclose(env.link_positions(states, ["FL_foot"])[:, 0], expected, atol=0.002)
    assert_allclose(env.link_positions(states)[:, 0], states[:, :3])
    assert_allclose(env.base_pose(states)[5], [5, 0, states[0, 2], np.pi / 2], atol=1e-6)


def test_a_task_says_what_it_asks_for():
    env = g1()
    assert env.task_targets("move-ego-low0.5-90-0.3") == {"height": 0.5, "forward_speed": 0, "sideways_speed": 0.3}
    assert env.task_targets("spin-arms--5-l-m") == {"turn_rate": -5}
    assert env.task_targets("crouch-0.25") == {"height": 0.25, "forward_speed": 0, "sideways_speed": 0}


def test_physics_that_often_diverges_fails_and_says_why(model):
    env = dog.make(model, num_envs=16, randomize=True, pushes={"interval": [0.02, 0.04], "linear": 5000})
    env.reset()
    with pytest.raises(rlx.RunError, match=r"diverges in more than 0.2% of the steps.*env.substeps"):
        [env.step(np.zeros((16, 12))) for _ in range(30)]
