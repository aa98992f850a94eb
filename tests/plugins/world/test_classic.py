import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlx_world import World

ENDLESS = {"episode_steps": None, "time_limit": None}


def energy_error(task, **settings):
    """The largest change in total energy over three seconds of a wide swing, in joules."""
    world = World(task, frame_skip=round(0.05 / settings.get("timestep", 0.002)), **ENDLESS, **settings)
    world.simulator.qpos[:, 0] = 2.0
    totals = []
    for _ in range(60):
        totals.append(sum(world.simulator.energy()))
        world.step(np.zeros((1, world.model.nu)))
    return np.abs(np.array(totals) - totals[0]).max()


def test_a_pendulum_keeps_its_energy_to_the_order_of_its_integrator():
    coarse, fine = energy_error("pendulum"), energy_error("pendulum", timestep=0.001)
    # Semi-implicit Euler's error stays within half a step's worth of the power m g l sin(theta) rate.
    assert coarse < 0.002 / 2 * 9.81 * np.sqrt(2 * 9.81 * (1 + np.cos(2.0)))
    assert coarse / fine == pytest.approx(2, rel=0.05)
    assert energy_error("pendulum", integrator="rk4") < 1e-8
    assert energy_error("double_pendulum", integrator="rk4", damping=0) < 1e-5
    assert energy_error("pendulum", damping=0.1) > 1


@pytest.mark.parametrize(
    ("length", "mass", "gravity", "swing"), [(1, 1, 9.81, 0.01), (0.4, 3, 3.7, 0.01), (1, 1, 9.81, 2)]
)
def test_a_pendulums_period_matches_the_formula(length, mass, gravity, swing):
    world = World("pendulum", length=length, mass=mass, gravity=[0, 0, -gravity], **ENDLESS)
    world.simulator.qpos[:] = np.pi + swing
    angles = np.array([world.step([[0]]).obs[0, 0] for _ in range(900)], float) % (2 * np.pi) - np.pi
    before = np.flatnonzero((angles[:-1] > 0) & (angles[1:] <= 0))
    crossings = (before + angles[before] / (angles[before] - angles[before + 1])) * world.control_period
    # The exact period is the small-swing one over the arithmetic-geometric mean of 1 and cos(swing / 2).
    mean, other = 1, np.cos(swing / 2)
    for _ in range(6):
        mean, other = (mean + other) / 2, np.sqrt(mean * other)
    assert np.diff(crossings).mean() == pytest.approx(2 * np.pi * np.sqrt(length / gravity) / mean, rel=1e-4)


def test_the_pendulum_starts_hanging_and_is_rewarded_for_being_up_and_calm():
    world = World("pendulum", mass=2, length=0.5, frame_skip=1)
    assert_allclose(np.abs(world.reset()), [[np.pi, 0]])
    world.simulator.qpos[:] = 0.5 + 4 * np.pi
    outcome = world.step([[0.5]])
    rate = 0.002 * (2 + 2 * 9.81 * 0.5 * np.sin(0.5)) / (2 * 0.5**2)
    angle = 0.5 + 0.002 * rate
    assert_allclose(outcome.obs, [[angle, rate]], rtol=1e-6)
    assert_allclose(outcome.reward, np.cos(angle) - 0.1 * rate**2 - 0.001 * 2**2)


def test_the_double_pendulum_is_rewarded_for_the_height_of_its_tip():
    world = World("double_pendulum", num_envs=3, lengths=[0.75, 0.25], gravity=[0, 0, 0])
    world.simulator.qpos[:] = [[0, 0], [np.pi, 0], [np.pi / 2, -np.pi / 2]]
    assert_allclose(world.step(np.zeros((3, 2))).reward, [1, -1, 0.25])


def test_no_steady_torque_makes_the_double_pendulum_diverge():
    world = World("double_pendulum", num_envs=3)
    assert not any(world.step([[1, 1], [1, -1], [0, 1]]).diverged.any() for _ in range(world.episode_steps))


def test_the_cart_and_pole_follow_their_equations_of_motion():
    cart, pole, half, angle, rate, force = 2.0, 0.3, 0.4, 0.1, 0.7, 5.0
    world = World("cartpole", cart_mass=cart, pole_mass=pole, pole_length=2 * half, frame_skip=1)
    world.simulator.qpos[:], world.simulator.qvel[:] = [0, angle], [0, rate]
    coupling = pole * half * np.cos(angle)
    accelerations = np.linalg.solve(
        [[cart + pole, coupling], [coupling, 4 / 3 * pole * half**2]],
        [force + pole * half * rate**2 * np.sin(angle), pole * 9.81 * half * np.sin(angle)],
    )
    outcome = world.step([[force / 10]])
    assert_allclose((world.simulator.qvel[0] - [0, rate]) / 0.002, accelerations)
    assert_allclose(outcome.reward, 1 + np.cos(outcome.obs[0, 1]))


def test_the_cartpole_ends_beyond_12_degrees_or_2_4_metres():
    world = World("cartpole", num_envs=4, initial_noise=0, frame_skip=1)
    world.simulator.qpos[:] = [[0, np.radians(11.9)], [0, np.radians(-12.1)], [2.39, 0], [-2.41, 0]]
    assert world.step(np.zeros((4, 1))).terminated.tolist() == [False, True, False, True]
