"""The task on a quadruped, against values worked out by hand."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlx
from tests.plugins.legged import dog

STILL = np.zeros((2, 12))


def mirrored(values, mirror):
    return values[list(mirror.order)] * mirror.signs


def terms(env, step):
    return dict(zip(env.spec.aux_terms, step.info["aux"][0], strict=True))


def test_a_standing_robot_bears_half_its_weight_on_each_diagonal(model):
    env = dog.make(model, robot={"kp": 200})
    env.reset()
    step = [env.step(STILL) for _ in range(75)][-1]
    assert_allclose(step.obs["foot_load"], 0.5, atol=0.01)
    assert_allclose(step.obs["foot_lift"], 0, atol=1e-4)
    aux = terms(env, step)
    assert aux["penalty_undesired_contact"] == aux["penalty_feet_ori"] == aux["penalty_ankle_roll"] == 0
    # Each knee holds a quarter of the weight on a lever, less the calf's and the foot's own weight.
    knee = 9.81 * dog.BONE * np.sin(0.8) * (dog.MASS / 4 - 0.2 / 2 - 0.05)
    assert env.simulator.bind("actuator_force")[0, 2::3].mean() == pytest.approx(knee, rel=0.25)


def test_lift_is_of_the_first_diagonal_and_a_pace_has_none(model):
    env = dog.make(model)
    states = env.task_starts()
    states[0, [8, 9, 17, 18]] = 1.0, -2.0, 1.0, -2.0
    states[1, [11, 12, 17, 18]] = 1.0, -2.0, 1.0, -2.0
    raised = 2 * dog.BONE * (np.cos(0.8) - np.cos(1.0))
    assert_allclose(env.observe_physics(states)["foot_lift"][:, 0], [raised, 0], atol=0.002)


def test_a_robot_on_its_back_has_fallen(model):
    env = dog.make(model, lying_probability=1, fallen_steps=10)
    env.reset()
    steps = [env.step(STILL) for _ in range(40)]
    last = next(step for step in steps if step.truncated[0])
    assert terms(env, last)["penalty_undesired_contact"] == 1
    assert not env.upright(last.info["physics"], env.task_starts())[0]


def test_the_mirrors_are_those_of_the_physics(model):
    env, rng = dog.make(model, self_collision=False), np.random.default_rng(0)
    spec = env.spec.legged

    state = env.task_starts()[0] + rng.uniform(-0.1, 0.1, 37) * np.r_[0, 0, 0, np.ones(34)]
    state[3:7] /= np.linalg.norm(state[3:7])
    angles, rates = (mirrored(state[start:][:12], spec.action_mirror) for start in (7, 25))
    image = np.r_[state[:7] * (1, -1, 1, 1, -1, 1, -1), angles, state[19:25] * (1, -1, 1, -1, 1, -1), rates]
    assert_allclose(mirrored(state, spec.physics_mirror), image)
    env.start_from(np.array([state, image]))
    for action in rng.uniform(-0.2, 0.2, (6, 12)):
        obs = env.step(np.array([action, mirrored(action, spec.action_mirror)])).obs
    assert np.ptp(obs["foot_load"][0]) > 0.05
    for name in set(dog.GROUPS) - {"clock"}:
        assert_allclose(obs[name][1], mirrored(obs[name][0], spec.mirrors[name]), atol=2e-3, err_msg=name)


def test_the_tasks_scale_with_the_robot(model):
    env = dog.make(model)
    states = np.tile(env.task_starts()[0], (4, 1))
    states[1, 19], states[2, 24], states[3, 2] = 1.5, 2, 0.22
    tasks = ["move-ego-0-0", "move-ego-0-1.5", "rotate-z-1-0.19", "move-ego-low0.22-0-0"]
    assert {*tasks[:3]} <= set(env.reward_tasks())
    rewards = env.rewards(tasks, states)
    assert_allclose(rewards.diagonal(), 1, atol=1e-3)
    assert (rewards[1:, 0] < 0.5).all()
    with pytest.raises(rlx.InputError, match="no reward task 'raisearms-m-m'"):
        env.rewards(["raisearms-m-m"], states)


def test_the_starter_walks_keep_their_feet_on_the_floor(model):
    env = dog.make(model, motions="starter", stride_rate=2)
    clips, robot = {clip.name: clip.physics for clip in env.demonstrations()}, env.simulator.model
    height, data = env.task_starts()[0, 2], mujoco.MjData(robot)
    assert_allclose(env.heading_velocity(clips["curve_left"]).mean(0), [0.5 * height * 2, 0, 0.4 * 2], atol=0.02)
    places = []
    for state in clips["curve_left"]:
        data.qpos[:] = state[:19]
        mujoco.mj_kinematics(robot, data)
        places.append(data.body("FL_foot/sole").xpos.copy())
    heights, speeds = np.array(places)[:, 2], np.linalg.norm(np.diff(places, axis=0), axis=1) / 0.02
    is_down = np.maximum(heights[:-1], heights[1:]) < 0.002
    assert heights.max() == pytest.approx(0.11 * height, abs=0.003)
    assert is_down.mean() > 0.4
    assert np.median(speeds[is_down]) < 0.03


def test_the_exported_model_is_the_simulated_one(model):
    env = dog.make(model)
    interface = env.control_interface()
    exported = mujoco.MjModel.from_xml_string(interface["mjcf"])
    assert exported.geom("rlx_floor").matid >= 0
    data = mujoco.MjData(exported)
    data.qpos[:], data.ctrl[:] = interface["start_qpos"], interface["default_pose"]
    env.reset()
    for _ in range(10):
        physics = env.step(STILL).info["physics"][0]
        mujoco.mj_step(exported, data, interface["substeps"])
    assert_allclose(data.qpos, physics[:19], atol=1e-3)


def test_a_policy_has_no_favourite_side(model, tmp_path):
    small = {"env.num_envs": 8, "env.clip_seconds": 1, "evaluators.tracking": None, "prioritizer": None}
    brief = {"train.env_steps": 640, "train.overlap": False, "agent.warmup_steps": 64, "agent.burst_every": 32}
    run = rlx.run("legged", {"env.model": str(model), "agent.batch_size": 32} | small | brief, tmp_path / "run")
    env, actor = run.make_env(0, num_envs=2, noise=False, randomize=False), run.agent.actor(2)
    spec, kept = env.spec.legged, run.agent.state_dict()["recent_states"]["rows"]

    visited = run.agent.visited_states()
    assert len(visited) > 2
    assert_allclose(visited[0], mirrored(kept[0], spec.physics_mirror))
    assert_allclose(visited[1], kept[1])
    actor.prompt[:] = run.agent.goal_prompts(env.observe_physics(env.task_starts()))
    actions = actor.act(env.start_from(np.array([kept[0], visited[0]]))).action
    assert np.abs(actions[0] - mirrored(actions[0], spec.action_mirror)).max() > 1e-3
    assert_allclose(actions[1], mirrored(actions[0], spec.action_mirror), atol=1e-6)
