"""Velocities, places, blends, refining, and the scores of the whole body."""

import json

import numpy as np
import pytest

import rlx
from rlx._cli import main
from rlx_prompts import Prompter
from tests.plugins.prompts.gliding import CLIPS, gliding


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return gliding(tmp_path_factory.mktemp("gliding"))


@pytest.fixture
def prompter(run):
    with Prompter(run, episodes=1) as opened:
        yield opened


def command(run, capsys, *arguments, status=0):
    with pytest.raises(SystemExit) as stop:
        main(["prompt", str(run.folder), "--trust-code", "--episodes=1", *arguments])
    output = capsys.readouterr()
    assert stop.value.code == status, output.err
    return output.err if status else output.out


def evaluated(folder, *overrides):
    return {name.removeprefix("eval/e/"): value for name, value in gliding(folder, *overrides).evaluate().items()}


def test_a_velocity_is_followed_scored_and_saved(prompter, tmp_path):
    prompter.save(tmp_path / "saved", prompter.velocity(0.5, -0.2, 1))
    (prompt,) = prompter.load(tmp_path / "saved")
    assert prompt.name == "velocity=0.5,-0.2,1"
    expected = {"return": 50, "forward_speed": 0.5, "sideways_speed": -0.2, "turn_rate": 1, "height": 1}
    assert prompter.play(prompt).scores[0] == pytest.approx(expected | {"falls": 0, "diverged": 0}, abs=1e-4)


@pytest.mark.parametrize("place", [(3, 0), (-2, 2), (0, -3), (-0.4, 0.3)])
def test_the_robot_goes_to_a_place_and_stops(prompter, place):
    result = prompter.play(prompter.go_to(*place))
    miss = np.linalg.norm(result.states[-1, 0, :2] - place)
    assert result.scores[0]["final_distance"] == pytest.approx(miss)
    assert miss <= 0.15
    assert result.states[-1, 0, 3:6] == pytest.approx(0, abs=1e-6)


def test_a_blend_is_a_line_or_else_keeps_to_the_sphere(prompter, tmp_path):
    def velocities(prompter, blend):
        chain = prompter.velocity(1, 0, 0, steps=1), prompter.velocity(0, 1, 0, steps=60)
        return prompter.play(*chain, blend=blend).states[[1, 2, 26, 51, 61], 0, 3:5]

    assert velocities(prompter, False) == pytest.approx(np.array([[1, 0], *[[0, 1]] * 4]), abs=1e-6)
    line = np.array([[1, 0], [0.98, 0.02], [0.5, 0.5], [0, 1], [0, 1]])
    assert velocities(prompter, True) == pytest.approx(line, abs=1e-6)
    arc = velocities(Prompter(gliding(tmp_path, agent="OnASphere"), episodes=1), True)
    assert arc == pytest.approx(line / np.linalg.norm(line, axis=1, keepdims=True), abs=1e-6)


def test_a_product_has_targets_and_a_sum_has_none(prompter, run):
    texts = ["2 * velocity=0.5,0,1 * crouch-0.9", "velocity=0.5,0,1 + crouch-0.9", "1 - crouch-0.9"]
    product, *others = (prompt.targets(run.make_env(0)) for prompt in prompter.rewards(texts))
    assert product == {"forward_speed": 0.5, "sideways_speed": 0, "turn_rate": 1, "height": 0.9}
    assert others == [{}, {}]


def test_a_function_asks_for_a_link_by_name(prompter):
    def long_leg(physics, link):
        return np.linalg.norm(link("base") - link("foot"), axis=1)

    assert prompter.play(prompter.reward(long_leg, 10)).scores[0]["return"] == pytest.approx(10 * 2**0.5)


def test_what_training_never_saw_is_out_of_reach(run):
    notices = []
    prompter = Prompter(run, episodes=1, notify=notices.append)
    prompter.rewards(["velocity=0.7,0,0", "crouch-0.75", "0.01 * crouch-0.9"])
    assert notices == []
    assert prompter.velocity(3).vectors[0] == pytest.approx([1, 0, 0, 1], abs=1e-6)
    prompter.reward("2 * crouch-0.3")
    prompter.reward(lambda physics: np.exp(-10 * physics[:, 6]))
    fast, low, rare = notices
    assert fast.startswith("velocity=3,0,0 is out of reach: it asks for forward_speed 3, sideways_speed 0, turn_rate 0")
    assert 0.9 < float(fast.split("saw is forward_speed ")[1].split(",")[0]) <= 1
    assert low == "crouch-0.3 is out of reach: it asks for height 0.3, and the nearest that training saw is height 0.8."
    assert "out of reach: the most that training saw of it is 0.00034 of 1" in rare


def test_refining_makes_up_for_a_changed_world_on_episodes_of_its_own(run, monkeypatch):
    dragged, seeds = rlx.load(run.folder, ["env.drag=0.3"], trust_code=True), []
    prompter, make_env = Prompter(dragged, episodes=1, seed=7), dragged.make_env
    monkeypatch.setattr(dragged, "make_env", lambda seed, **changes: seeds.append(seed) or make_env(seed, **changes))
    for prompt, most in [
        (prompter.velocity(0.5), 0.05),
        (prompter.goal(CLIPS["walk"][0]), 0.05),
        (prompter.track("walk"), 0.1),
    ]:
        seeds.clear()
        refined = prompter.refine(prompt, 12)
        assert seeds
        assert 7 not in seeds
        before, after = (prompter.play(each).states[1:, 0, 3].mean() for each in (prompt, refined))
        assert before == pytest.approx(0.2)
        assert after == pytest.approx(0.5, abs=most)
        assert refined.vectors.shape == prompt.vectors.shape


def test_refining_keeps_a_perfect_prompt_unless_it_is_penalised(prompter, tmp_path):
    perfect = prompter.velocity(0.5)
    assert (prompter.refine(perfect, 2).vectors == perfect.vectors).all()
    costly = Prompter(gliding(tmp_path, "env.effort=4000"))
    assert costly.refine(costly.velocity(0.5), 6).vectors[0, 0] < 0.2


def test_the_command_chains_blends_and_refines(run, capsys):
    chain = ["--velocity", "-0.5,0,0", "--go-to=-1,1", "--reward", "crouch-0.8"]
    rows = json.loads(command(run, capsys, *chain, "--blend", "--json"))["prompts"]
    assert [(row["kind"], row["name"]) for row in rows] == [
        ("reward", "velocity=-0.5,0,0"),
        ("go-to", "-1,1"),
        ("reward", "crouch-0.8"),
    ]
    # The height falls from 1 to 0.8 over all 50 steps, and its mean is over the last 41.
    assert rows[2]["height"] == pytest.approx(1 - 0.2 * 30 / 50)
    report = json.loads(command(run, capsys, "env.drag=0.3", "--velocity=0.5,0,0", "--refine=8", "--json"))
    assert report["before"][0]["return"] < 10 < 45 < report["prompts"][0]["return"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--velocity", "1,0"], "--velocity is VX,VY,WZ"),
        (["--velocity", "nan,0,0"], "--velocity is VX,VY,WZ"),
        (["--reward", "velocity=fast"], "a velocity is VX,VY,WZ"),
        (["--go-to", "1;2"], "--go-to is X,Y"),
        (["--go-to", "1,2", "--refine", "1"], "no prompt to --refine or --save"),
        (["--velocity", "1,0,0", "--blend"], "give at least two"),
    ],
)
def test_mistakes(run, capsys, arguments, message):
    assert message in command(run, capsys, *arguments, status=2)


@pytest.mark.parametrize("task", ["velocity=0,0,0", "null"])
def test_recovery(tmp_path, task):
    # At 0.05 a step, the height passes 0.8 after 12 steps from the back, and after 16 from the front.
    settings = ["evaluators.e.type=recovery", f"evaluators.e.task={task}"]
    both = {"stands_up": 1, "seconds": 1.4, "stands_up/back": 1, "stands_up/front": 1}
    assert evaluated(tmp_path / "a", *settings) == pytest.approx(both)
    # From the front it has not yet stood for a second.
    one = {"stands_up": 0.5, "seconds": 1.2, "stands_up/back": 1, "stands_up/front": 0}
    assert evaluated(tmp_path / "b", *settings, "evaluators.e.episode_steps=22") == pytest.approx(one)
    none = evaluated(tmp_path / "c", *settings, "env.lift=0")
    assert (none["stands_up"], none["seconds"]) == (0, 5)


@pytest.mark.parametrize(("lift", "follows"), [(0.05, 1), (0, 0)])
def test_tracking_reports_floor_clips_and_running_clips_apart(tmp_path, lift, follows):
    metrics = evaluated(tmp_path, "evaluators.e.type=tracking", f"env.lift={lift}")
    assert [metrics[name] for name in ("clips", "floor/clips", "running/clips", "left_out")] == [4, 2, 1, 3]
    assert (metrics["completed"], metrics["running/completed"]) == (1, 1)
    assert (metrics["floor/completed"], metrics["floor/rises"]) == ((1 + follows) / 2, follows)
    # A robot that stays down is on average 0.4 m too near its foot, which is one of two links, in one clip.
    assert (metrics["link_error"], metrics["floor/link_error"]) == pytest.approx(
        (0, 0) if follows else (50, 100), abs=0.01
    )
