"""The drives and the auxiliary terms, against one plain MjData to which the test applies the torques itself."""

import copy

import mujoco
import numpy as np
import pytest

from rlx_humanoid import BODY_NAMES, GAINS, JOINT_RANGES, NOMINAL_POSE
from tests.plugins.humanoid.g1_helpers import body_motion, live_physics, make_env, posed, random_actions, standing

FEET = ("left_ankle_roll_link", "right_ankle_roll_link")


def plain_step(model, physics, scaled_action, gains):
    """The state after a control step, and the torques and contact forces of its last substep."""
    model = copy.copy(model)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION.value
    data = posed(model, physics)
    target = NOMINAL_POSE + 0.25 * gains.torque_limit / gains.kp * scaled_action
    for _ in range(4):
        wanted = gains.kp * (target - data.qpos[7:]) - gains.kd * data.qvel[6:]
        data.qfrc_applied[6:] = torque = np.clip(wanted, -gains.torque_limit, gains.torque_limit)
        mujoco.mj_step(model, data)
    forces = {model.body(index).name: np.zeros(3) for index in range(model.nbody)}
    for index, contact in enumerate(data.contact):
        wrench = np.zeros(6)
        mujoco.mj_contactForce(model, data, index, wrench)
        for geom, sign in zip(contact.geom, (-1, 1), strict=True):
            forces[model.body(model.geom_bodyid[geom]).name] += sign * contact.frame.reshape(3, 3).T @ wrench[:3]
    return np.concatenate([data.qpos, data.qvel]), torque, forces


def plain_terms(model, physics, torque, forces, action_change, gains):
    data, angles = posed(model, physics), physics[7:36]
    middle, half = JOINT_RANGES.mean(axis=1), np.ptp(JOINT_RANGES, axis=1) / 2
    watched = [name for name in BODY_NAMES if name == "pelvis" or "_hip_" in name or "_shoulder_" in name]
    assert len(watched) == 13
    feet = [(forces[name], *body_motion(model, data, name)[1:3]) for name in FEET]
    return {
        "penalty_torques": np.sum(torque**2),
        "penalty_action_rate": np.sum(action_change**2),
        "limits_dof_pos": np.abs(angles - np.clip(angles, middle - 0.95 * half, middle + 0.95 * half)).sum(),
        "limits_torque": np.maximum(np.abs(torque) - 0.95 * gains.torque_limit, 0).sum(),
        "penalty_undesired_contact": float(any(np.abs(forces[name]).max() > 1 for name in watched)),
        "penalty_feet_ori": sum(np.linalg.norm((r.T @ (0, 0, -1))[:2]) for force, r, _ in feet if force[2] > 1),
        "penalty_ankle_roll": angles[5] ** 2 + angles[11] ** 2,
        "penalty_slippage": sum(np.linalg.norm(speed) for force, _, speed in feet if np.linalg.norm(force) > 1),
    }


@pytest.mark.parametrize(("gain_set", "scale"), [("hard_waist", 5), ("soft_waist", 3)])
def test_motion_torques_and_auxiliary_terms_match_plain_mujoco(gain_set, scale):
    env, gains = make_env(gains=gain_set, action_scale=scale, lying_probability=0.5), GAINS[gain_set]
    model = env.simulator.model
    env.reset()
    last, seen = np.zeros((4, 29)), []
    for action in np.repeat(random_actions(env, 10, size=1), 3, axis=0):
        before, scaled = live_physics(env), scale * action
        aux = env.step(action).info["aux"]
        for row in range(4):
            after, torque, forces = plain_step(model, before[row], scaled[row], gains)
            np.testing.assert_allclose(live_physics(env)[row], after, atol=1e-4)
            np.testing.assert_allclose(env.simulator.bind("actuator_force")[row], torque, atol=1e-3)
            terms = plain_terms(model, after, torque, forces, scaled[row] - last[row], gains)
            assert dict(zip(env.spec.aux_terms, aux[row], strict=True)) == pytest.approx(terms, rel=1e-4, abs=1e-4)
        last = scaled
        seen += list(aux)
    assert np.all(np.max(seen, axis=0) > 0.01), "every term must have come into play"
    assert np.all(np.min(seen, axis=0)[[4, 5, 7]] == 0), "and every contact must have been absent too"


def test_the_suggested_weights_are_the_published_ones():
    assert list(make_env().spec.aux_terms.values()) == [0, -0.1, -10, 0, -1, -0.4, -4, -2]


def test_actions_for_gives_those_targets_where_they_are_in_reach():
    env = make_env(action_scale=3)
    angles = np.tile(NOMINAL_POSE, (4, 1)) + np.array([[0.1], [-0.1], [0], [9]])
    actions = env.actions_for(angles)
    env.start_from(standing(env))
    env.step(actions)
    np.testing.assert_allclose(env.simulator.ctrl[:3], angles[:3], atol=1e-6)
    assert np.all(actions[3] == 1)
