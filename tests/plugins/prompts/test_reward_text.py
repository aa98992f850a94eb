"""Products and weighted sums of tasks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlx
from rlx_prompts import Reward, compute_rewards
from tests.plugins.prompts.homing import Plane

STATES = np.array([[0.8, 0.8], [0.8, 0], [0.3, 0.8], [-0.8, 0]], np.float32)
WEST = "tests.plugins.prompts.homing:west"


@pytest.fixture
def env():
    return Plane(Plane.Settings(), rlx.Context())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" east ", [1, 1, 0, 0]),
        ("east*north", [1, 0, 0, 0]),
        ("0.5 * east + 2*north", [2.5, 0.5, 2, 0]),
        ("east + north * 3", [4, 1, 3, 0]),
        ("(east + north) * 3", [6, 3, 3, 0]),
        ("east-0.25", [1, 1, 1, 0]),
        ("east - 0.25", [0.75, 0.75, -0.25, -0.25]),
        ("1 - east - north", [-1, 0, 0, 1]),
        ("east + -5e-1*north*1e+0", [0.5, 1, -0.5, 0]),
        (f"east + 3 * {WEST}", [1, 1, 0, 3]),
        (f"{WEST} + {WEST}", [0, 0, 0, 2]),
    ],
)
def test_values(env, text, expected):
    assert compute_rewards(env, [Reward(text)], STATES).tolist() == [expected]


def test_the_env_is_asked_once_for_all_tasks(env):
    compute_rewards(env, [Reward("east * north"), Reward("north + east-0.25")], STATES)
    assert env.asked == [["east", "north", "east-0.25"]]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("", "expected a task or a number, but found the end"),
        ("east north", "but found 'north'"),
        ("east ** 2", r"expected a task or a number, but found '\*'"),
        ("(east", "closing bracket"),
        ("2 * 3", "names no task"),
        ("1e999 * east", "no task 1e999"),
        ("1e30 * 1e30 * east", "not finite"),
        ("(" * 2000 + "east", "brackets"),
        ("__import__('os').getcwd()", "cannot read the reward"),
        ("no_such_module:reward", "cannot import no_such_module:reward"),
        (lambda physics: physics, r"one number per state, of shape \(4,\), not float32 of shape \(4, 2\)"),
        (lambda physics: physics[:, 7], "failed on states of shape .*IndexError"),
        (lambda physics: np.full(len(physics), np.nan), "not finite"),
    ],
)
def test_mistakes(env, task, message):
    with pytest.raises(rlx.InputError, match=message):
        compute_rewards(env, [Reward(task)], STATES)


def test_a_function_cannot_change_the_states(env):
    def vandal(physics):
        physics[:] = 9
        return physics[:, 0]

    states = STATES.copy()
    compute_rewards(env, [Reward(vandal)], states)
    assert (states == STATES).all()


TEXTS = st.recursive(
    st.sampled_from(["east", "north", "0.5", "-2"]),
    lambda inner: st.builds("({} {} {} {} {})".format, inner, *[st.sampled_from("+-*"), inner] * 2),
    max_leaves=12,
)


@given(TEXTS)
def test_it_agrees_with_python(text):
    env, text = Plane(Plane.Settings(), rlx.Context()), f"east + {text}"
    expected = eval(text, {"east": np.array([1.0, 1, 0, 0]), "north": np.array([1.0, 0, 1, 0])})
    assert compute_rewards(env, [Reward(text)], STATES)[0] == pytest.approx(expected)
