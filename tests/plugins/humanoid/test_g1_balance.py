import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.plugins.humanoid.g1_helpers import body_motion, make_env, posed, random_states, standing


def test_the_balance_group_equals_a_computation_through_jacobians():
    env, states = make_env(groups=("balance",)), random_states(4)
    model = env.simulator.model
    for state, observed in zip(states, env.start_from(states)["balance"], strict=True):
        data = posed(model, state)
        pelvis, jacobian = data.body("pelvis"), np.zeros((3, model.nv))
        mujoco.mj_jacSubtreeCom(model, data, jacobian, pelvis.id)
        velocity = jacobian @ data.qvel
        feet = [body_motion(model, data, f"{side}_ankle_roll_link")[:2] for side in ("left", "right")]
        soles = [origin + axes @ (0.035, 0, 0) - pelvis.subtree_com for origin, axes in feet]
        vectors = [*soles, *(axes[:, 2] for _, axes in feet), velocity, 0.27 * velocity - (soles[0] + soles[1]) / 2]
        unturn = Rotation.from_euler("z", -np.arctan2(pelvis.xmat[3], pelvis.xmat[0]))
        expected = [*unturn.apply(np.array(vectors)).ravel(), feet[0][0][2], feet[1][0][2], state[2]]
        np.testing.assert_allclose(observed, expected, atol=1e-5)


def test_imbalance_by_hand():
    env = make_env(groups=("balance",), motions=None, num_envs=3)
    states = standing(env)
    # Upright and drifting at 0.5 m/s; face down and fast; and the same near the floor.
    states[:, 2], states[:, 37] = (2, 2, 0.25), (0.5, 5, 5)
    states[1:, 3:7] = Rotation.from_euler("y", 90, degrees=True).as_quat(scalar_first=True)
    env.start_from(states)
    costs = env.step(np.zeros((3, 29))).info["aux"][:, -1]
    assert costs == pytest.approx([0.6 * 0.27 * 0.5 / 0.4, 0.6 + 0.2, 1], abs=0.005)


def test_the_term_comes_with_the_group_and_rises_through_a_fall():
    assert "penalty_imbalance" not in make_env().spec.aux_terms
    env = make_env(groups=("state", "balance"), num_envs=1)
    column = list(env.spec.aux_terms).index("penalty_imbalance")
    env.start_from(standing(env))
    costs = [env.step(np.zeros((1, 29))).info["aux"][0, column] for _ in range(150)]
    assert costs[0] < 0.1
    assert costs[-1] > 0.9
