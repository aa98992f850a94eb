"""Prompts from Python and from the command line, on an agent whose scores are known."""

import json
import sys
from contextlib import closing

import av
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image, ImageSequence
from scipy import stats

import rlx
from rlx._cli import main
from rlx_emd import emd
from rlx_prompts import Prompter
from tests.plugins.fb.small import recipe
from tests.plugins.prompts.homing import stored, west

WEST = "tests.plugins.prompts.homing:west"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("prompts") / "run")


@pytest.fixture
def prompter(run):
    with Prompter(run, episodes=1) as opened:
        yield opened


@pytest.fixture
def command(run, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["prompt", str(run.folder), "--trust-code", *arguments])
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output.err if status else output.out

    return call


def test_the_agent_gets_a_large_reward_scaled_to_one_and_a_small_one_as_it_is(prompter, run, monkeypatch):
    given = []
    monkeypatch.setattr(
        run.agent, "reward_prompts", lambda obs, rewards, _: given.append(rewards) or np.ones((len(rewards), 2))
    )
    prompter.rewards([lambda physics: np.full(len(physics), 50.0), lambda physics: np.full(len(physics), 0.1)])
    np.testing.assert_allclose(given[0].max(axis=1), [1, 0.1], rtol=1e-6)


def test_a_reward(prompter):
    prompt = prompter.reward("east")
    assert prompt.vectors == pytest.approx(np.array([[0.8, 0]]), abs=1e-6)
    # x is 0.2, 0.4 and then above 0.5 for the rest of the env's 20 steps.
    assert prompter.play(prompt).scores == [{"return": 18, "diverged": 0}]
    assert prompter.play(prompter.reward(west, 5)).scores[0]["return"] == 3
    assert prompter.play(prompter.reward("3 * east * north")).scores[0]["return"] == 54


def test_a_goal(prompter):
    # The last frame of the first ray is (0.9, 0).
    (scores,) = prompter.play(prompter.goal("ray0_20", 4)).scores
    assert scores == pytest.approx({"distance": (0.7 + 0.5 + 0.3 + 0.1) / 4, "final_distance": 0.1, "diverged": 0})


def test_a_motion_starts_on_its_first_frame_and_aims_at_the_next(prompter):
    path = np.array([[-0.5, 0.5], [-0.4, 0.5], [-0.3, 0.4], [0.3, 0.4]])
    result = prompter.play(prompter.track(path, window=1))
    assert result.states[:, 0] == pytest.approx(np.array([*path[:3], [-0.1, 0.4]]))
    assert result.scores[0]["distance"] == pytest.approx(0.4 / 4)
    # A motion that is cut short still looks ahead.
    assert prompter.track(path, 1, window=2).vectors == pytest.approx(np.array([[-0.35, 0.45]]))


def test_emd_is_that_of_the_tracking_evaluator(prompter):
    path = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    result = prompter.play(prompter.track(path, window=1))
    assert result.scores[0]["emd"] == pytest.approx(emd(result.states[:, 0], path), abs=1e-6)
    assert result.scores[0]["emd"] < result.scores[0]["distance"]


def test_a_chain_goes_on_from_where_the_robot_is_and_outlasts_an_episode(prompter):
    result = prompter.play(prompter.reward("east", 30), prompter.reward(WEST, 10), prompter.track("ray0", 1))
    # From x = 0.8 it takes 7 steps to pass -0.5.
    assert [scores.get("return") for scores in result.scores] == [28, 4, None]
    assert result.states[40:, 0, 0] == pytest.approx([-0.8, -0.6])


def test_a_diverged_robot_earns_nothing_and_stays_put(tmp_path):
    prompter = Prompter(stored(tmp_path / "run", "env.cliff=0.7"), episodes=1)
    result = prompter.play(prompter.reward("east"))
    assert result.scores == [{"return": 1, "diverged": 1}]
    assert result.states[-1, 0, 0] == pytest.approx(0.6)
    assert str(result) == "reward east, 20 steps: return 1, diverged 1"


def test_the_interval_and_the_seed(tmp_path):
    run = stored(tmp_path / "run", "env.spread=1")
    results = [prompter.play(prompter.reward("east")) for prompter in (Prompter(run, seed=seed) for seed in (0, 0, 1))]
    returns = (results[0].states[1:, :, 0] > 0.5).sum(axis=0)
    low, high = stats.ttest_1samp(returns, 0).confidence_interval()
    assert low < high
    assert results[0].scores[0] == pytest.approx(
        {"return": returns.mean(), "return_low": low, "return_high": high, "diverged": 0}
    )
    assert results[0].scores == results[1].scores != results[2].scores


def test_best_of_several_finds_what_the_whole_sample_misses(prompter):
    # The mean of the two rewarding edges is the middle, which earns nothing.
    returns = [prompter.play(prompter.reward(f"east + {WEST}", best_of=n)).scores[0]["return"] for n in (1, 8)]
    assert returns == [0, 18]


def test_a_run_without_states_collects_some(tmp_path, capsys):
    prompter = Prompter(stored(tmp_path / "run", states=np.zeros((0, 2))), episodes=1)
    assert prompter.play(prompter.reward("north")).scores[0]["return"] == 18
    assert "collects 50,000 first" in capsys.readouterr().err


def test_an_env_with_physics_alone_takes_a_function(tmp_path):
    run = stored(tmp_path / "run", "env.type=tests.plugins.fb.point:Point")
    prompter = Prompter(run)
    assert prompter.play(prompter.reward(west, 40)).states[-1, :, 0] == pytest.approx(-0.8)
    with pytest.raises(rlx.InputError, match="the env has no reward tasks"):
        prompter.reward("east")


def test_an_env_without_physics_is_refused(tmp_path):
    with pytest.raises(rlx.InputError, match="the env has none"):
        Prompter(stored(tmp_path / "run", "env={type: gymnasium, id: Pendulum-v1}"))


def frames_of(path):
    if path.suffix == ".gif":
        with Image.open(path) as image:
            frames = [(np.array(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(image)]
        return [frame for frame, milliseconds in frames for _ in range(milliseconds // 40)]
    with closing(av.open(path)) as container:
        assert container.streams.video[0].average_rate == 25
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.mark.parametrize("name", ["film.gif", "new/film.MP4", pytest.param(f"{'f' * 251}.gif", id="longest")])
def test_a_video_shows_the_robot_and_beside_it_the_reference(prompter, tmp_path, name):
    motion = np.array([[-1, 0], [-0.5, 0], [0.5, 0], [1, 0]])
    prompter.play(prompter.reward("east", 2), prompter.track(motion, window=1), video=tmp_path / name)
    frames = np.array(frames_of(tmp_path / name))
    assert frames.shape == (5, 360, 960, 3)
    robot, reference = (frames[:, 200, column, 0] / 127.5 - 1 for column in (240, 720))
    assert robot == pytest.approx([0, 0.2, 0.4, 0.2, 0.4], abs=0.08)
    assert reference[2:] == pytest.approx([-1, -0.5, 0.5], abs=0.08)


def test_saved_prompts_play_as_they_did(prompter, tmp_path):
    chain = [prompter.reward(f"east + 0.1 * {WEST}", 6), prompter.goal("ray2_10", 3), prompter.track("ray1")]
    prompter.save(tmp_path / "chain", *chain)
    with pytest.raises(rlx.InputError, match="names code to import"):
        prompter.load(tmp_path / "chain")
    loaded = prompter.load(tmp_path / "chain", trust_code=True)
    assert prompter.play(*loaded).scores == prompter.play(*chain).scores
    assert [each.steps for each in prompter.load(tmp_path / "chain", 25, trust_code=True)] == [25, 25, 20]
    prompter.save(tmp_path / "chain", prompter.reward(west))
    assert str(prompter.play(*prompter.load(tmp_path / "chain"))) == "reward west, 20 steps: no score"


def test_other_weights_refuse_a_prompt(prompter, tmp_path):
    prompt = prompter.reward("east")
    prompter.save(tmp_path / "east", prompt)
    other = Prompter(stored(tmp_path / "other", gain=5.00001))
    with pytest.raises(rlx.InputError, match=f"made with the weights {prompter.weights_hash[:12]}"):
        other.load(tmp_path / "east")
    with pytest.raises(rlx.InputError, match="made with other weights"):
        other.play(prompt)


def test_the_hash_of_fb_is_of_its_weights_alone(tmp_path):
    run = rlx.run(recipe("fb", env_steps=96), ["evaluators=null"], tmp_path / "run")
    first = Prompter(run).weights_hash
    assert Prompter(rlx.load(run.folder, ["seed=5"], trust_code=True)).weights_hash == first
    assert Prompter(rlx.resume(run.folder, ["train.env_steps=112"], trust_code=True)).weights_hash != first


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda arrays, header: arrays.pop("0.reference"), "0.reference should hold"),
        (lambda arrays, header: arrays["0.vectors"].fill(np.nan), "0.vectors should hold finite"),
        (lambda arrays, header: header["prompts"][0].update(steps=7), r"of shape \(7, 2\)"),
        (lambda arrays, header: header["prompts"][0].update(kind="dance"), "is damaged"),
        (lambda arrays, header: header.update(version=2), "a newer rlx"),
    ],
)
def test_a_damaged_file_is_refused(prompter, tmp_path, damage, message):
    file = tmp_path / "ray"
    prompter.save(file, prompter.track("ray0"))
    with safetensors.safe_open(file, "numpy") as opened:
        header = json.loads(opened.metadata()["rlx_prompts"])
    arrays = {name: array.copy() for name, array in safetensors.numpy.load(file.read_bytes()).items()}
    damage(arrays, header)
    file.write_bytes(safetensors.numpy.save(arrays, {"rlx_prompts": json.dumps(header)}))
    with pytest.raises(rlx.InputError, match=message):
        prompter.load(file)


def test_the_command_plays_in_the_order_given(command):
    chain = ["--reward", "east", "--goal=ray4_20", "--reward", "north", "--track", "ray0"]
    steps = ["--steps=5", "--steps=10", "--steps=4", "--steps=2"]
    rows = json.loads(command(*chain, *steps, "--json", "--save", "chain.safetensors"))["prompts"]
    assert [(row["kind"], row["name"], row["steps"]) for row in rows] == [
        ("reward", "east", 5),
        ("goal", "ray4_20", 10),
        ("reward", "north", 4),
        ("track", "ray0", 2),
    ]
    assert [rows[0]["return"], rows[1]["final_distance"], rows[2]["return"]] == pytest.approx([3, 0, 2], abs=1e-6)
    assert json.loads(command("--load", "chain.safetensors", "--json"))["prompts"] == rows


def test_the_command_prints_a_line_and_finds_a_local_function(command, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if entry])
    (tmp_path / "local_rewards.py").write_text("def south(physics):\n    return physics[:, 1] < -0.5\n")
    assert command("--reward", "local_rewards:south") == "reward local_rewards:south, 20 steps: return 18 (18 to 18)\n"
    assert command("--list").splitlines()[:3] == ["--reward east", "--reward north", "--goal ray0_10"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a prompt with --reward"),
        (["--reward", "nowhere"], "is zero in all 25 sampled states"),
        (["--reward", "east", "--best-of", "0"], "best_of must be"),
        (["--reward", "east", "--steps", "1", "--steps", "2"], "once for each prompt"),
        (["--reward", "east", "--steps", "9" * 20], "do not fit in memory"),
        (["--reward", "east", "--video", "film.avi"], "must end in .mp4 or .gif"),
        (["--reward", "east", "--video", "notes/film.gif"], "is not a folder that you can write to"),
        (["--reward", "east", "--video", "/proc/film.gif"], "is not a folder that you can write to"),
        (["--reward", "east", "--save", "notes"], "holds no saved prompts, so it is not replaced"),
        (["--goal", "ray0_21"], "ray0 has the frames 0 to 20"),
        (["--goal", "ray0"], "name one of its frames, ray0_0 to ray0_20"),
        (["--goal", "ray0-10"], "Did you mean ray0_10?"),
        (["--track", "rya1"], "Did you mean ray1?"),
        (["--track", "notes"], "holds 8 motions"),
        (["--track", "ray1", "--decay", "nan"], "decay must be"),
        (["--load", "notes"], "notes is damaged, or is not a file that `rlx prompt --save` wrote"),
        (["--load", "missing"], "there is no such file"),
        (["--track", "ray1", "--episodes", "0"], "episodes must be"),
    ],
)
def test_mistakes(command, tmp_path, arguments, message):
    (tmp_path / "notes").write_text("keep this")
    assert message in command(*arguments, status=2)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes", "keep this")]
