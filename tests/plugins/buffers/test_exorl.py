"""The `dataset` buffer on folders in ExORL's layout, which these tests fill with episodes of dm_control."""

import io
import zipfile

import numpy as np
import pytest

import rlx
from rlx_buffers import Dataset
from rlx_prompts import Prompter
from tests.plugins.control import original

STORAGE = rlx.Storage(source=rlx.TransitionSource, groups=("state",), info=("physics",))


@pytest.fixture(scope="module")
def walker():
    return rlx.make_env({"env": {"type": "walker", "num_envs": 1}})


@pytest.fixture(scope="module")
def episodes():
    """Of 6, 1 and 9 steps. The first terminates."""
    found = [original.episode("walker", steps, seed=steps) for steps in (6, 1, 9)]
    found[0]["discount"][-1] = 0
    return found


@pytest.fixture
def folder(tmp_path, episodes):
    return write(tmp_path / "data/walker/rnd/buffer", episodes)


def write(folder, episodes, save=np.savez_compressed):
    folder.mkdir(parents=True)
    # As text, 10 would come before 8.
    for number, episode in enumerate(episodes, start=8):
        save(folder / f"episode_{number}.npz", **episode)
    return folder


def build(env, folder, storage=STORAGE, **settings):
    return Dataset(Dataset.Settings(exorl_folder=str(folder), **settings), env, storage, rlx.Context(seed=0))


def drawn(buffer):
    batch = buffer.sample(500)
    parts = batch.obs["state"], batch.action, batch.next_obs["state"], batch.info["physics"], batch.reward
    return np.unique(np.column_stack([*parts, batch.terminated, batch.truncated]), axis=0)


def test_it_draws_exactly_the_steps_that_were_taken(walker, folder, episodes):
    expected = [
        [
            *each["observation"][row - 1],
            *(value for name in ("action", "observation", "physics", "reward") for value in each[name][row]),
            (index, row) == (0, 6),
            (index, row) in ((1, 1), (2, 9)),
        ]
        for index, each in enumerate(episodes)
        for row in range(1, len(each["action"]))
    ]
    buffer = build(walker, folder)
    assert len(buffer) == 16
    np.testing.assert_array_equal(drawn(buffer), np.unique(np.array(expected, np.float32), axis=0))


@pytest.mark.parametrize("task", ["stand", "run"])
def test_the_reward_is_that_of_the_envs_task_whatever_the_files_hold(task, tmp_path, episodes):
    env = rlx.make_env({"env": {"type": "walker", "task": task, "num_envs": 1}})
    folder = write(tmp_path / "buffer", [each | {"reward": 0 * each["reward"] + 7} for each in episodes])
    batch = build(env, folder).sample(50)
    np.testing.assert_allclose(batch.reward, env.rewards([task], batch.info["physics"])[0], atol=1e-6)
    assert len(np.unique(batch.reward)) > 5


def test_the_limit_takes_the_first_episodes_and_memory_is_planned_for_them(walker, folder):
    (folder / "episode_10.npz").write_bytes(b"never opened")
    assert len(build(walker, folder, exorl_episodes=2)) == 7
    settings = Dataset.Settings(exorl_folder=str(folder), exorl_episodes=2)
    assert Dataset.plan(settings, walker.spec, STORAGE) == (7 + 2) * (4 * (24 + 6 + 1 + 18) + 2)


def test_a_folder_above_serves_if_it_holds_one_data_set(walker, folder, episodes):
    (folder / "._episode_8.npz").write_bytes(b"left by macOS")
    (folder.parent / "video.mp4").write_bytes(b"not data")
    assert [len(build(walker, above)) for above in folder.parents[:3]] == [16, 16, 16]
    assert [file.name for file in Dataset.files_at(str(folder.parent))] == [f"episode_{n}.npz" for n in (8, 9, 10)]
    write(folder.parents[1] / "proto/buffer", episodes)
    with pytest.raises(rlx.InputError, match="holds 2 data sets, such as proto/buffer, rnd/buffer"):
        build(walker, folder.parents[1])
    with pytest.raises(rlx.InputError, match="no such folder"):
        build(walker, folder / "absent")
    (folder / "empty").mkdir()
    with pytest.raises(rlx.InputError, match=r"has no \.npz files"):
        build(walker, folder / "empty")


def test_files_saved_another_way_give_the_same(walker, folder, episodes):
    others = [{name: np.asfortranarray(array.astype(">f8")) for name, array in each.items()} for each in episodes]
    for each in others:
        each |= {"reward": each["reward"][:, 0], "discount": each["discount"][:, 0] > 0, "notes": np.array([{}])}
        each["action"][0] = np.nan
    other = write(folder.parents[3] / "any [name]", others, np.savez)
    np.testing.assert_array_equal(drawn(build(walker, other)), drawn(build(walker, folder)))


@pytest.mark.parametrize("groups", [("state", "torso"), ("torso",)])
def test_subgroups_are_computed_from_the_physics(folder, episodes, groups):
    env = rlx.make_env({"env": {"type": "walker", "num_envs": 1, "subgroups": {"torso": [14, 0, 16]}}})
    storage = rlx.Storage(source=rlx.TransitionSource, groups=groups)
    batch = build(env, folder, storage).sample(500)
    found = np.unique(np.column_stack([batch.obs["torso"], batch.next_obs["torso"]]), axis=0)
    columns = [each["observation"][:, [14, 0, 16]] for each in episodes]
    expected = np.unique(np.concatenate([np.column_stack([own[:-1], own[1:]]) for own in columns]), axis=0)
    np.testing.assert_allclose(found, expected, atol=1e-5)

    np.savez(folder / "episode_10.npz", **{name: array for name, array in episodes[2].items() if name != "physics"})
    with pytest.raises(rlx.InputError, match=r"episode_10\.npz: it has no array 'physics'; obs\.torso is made from it"):
        build(env, folder, storage)


def with_value(array, value):
    array = array.astype(float)
    array[3, 0] = value
    return array


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("observation", lambda array: array[:, :17], r"observation has shape \(10, 17\), and this run needs \(10, 24"),
        ("action", lambda array: array[1:], r"action has shape \(9, 6\), and this run needs \(10, 6\)"),
        ("reward", lambda array: np.float32(1), r"reward has shape \(\)"),
        ("reward", lambda array: array.astype(object), "reward must be numbers, not pickled objects"),
        ("discount", lambda array: with_value(array, np.nan), "row 3 of its discount is not finite"),
        ("observation", lambda array: with_value(array, 1e300), "row 3 of its observation is not finite"),
        ("physics", None, "no array 'physics'; agent.state_sample=0"),
    ],
)
def test_a_misshapen_file_is_named(walker, folder, episodes, name, change, message):
    arrays = dict(episodes[2])
    array = arrays.pop(name)
    np.savez(folder / "episode_10.npz", **arrays, **({name: change(array)} if change else {}))
    with pytest.raises(rlx.InputError, match=rf"episode_10\.npz: .*{message}"):
        build(walker, folder)
    if name == "physics":
        assert len(build(walker, folder, rlx.Storage(source=rlx.TransitionSource, groups=("state",)))) == 16


def test_a_damaged_file_is_named(walker, folder):
    file = folder / "episode_10.npz"
    whole, overstated = file.read_bytes(), io.BytesIO()
    with zipfile.ZipFile(overstated, "w") as archive, archive.open("observation.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": (10**12, 24)})
    for content in (b"", whole[:-40], whole[:400] + bytes(8) + whole[408:], overstated.getvalue()):
        file.write_bytes(content)
        with pytest.raises(rlx.InputError, match=r"episode_10\.npz: is damaged"):
            build(walker, folder)


def test_fb_trains_on_it_and_takes_reward_prompts_from_its_states(tmp_path, folder, episodes):
    networks = {name: {"width": 8} for name in ("forward", "backward", "actor")}
    recipe = {
        "env": {"type": "walker", "num_envs": 1, "episode_steps": 2},
        "agent": {"type": "fb", "z_dim": 4, "batch_size": 32, **networks},
        "buffers": {"replay": {"type": "dataset", "exorl_folder": str(folder.parent)}},
        "evaluators": {"rewards": {"type": "reward_tasks", "episodes": 1, "episode_steps": 3}},
        "train": {"updates": 8},
    }
    run = rlx.run(recipe, out=tmp_path / "run")
    recorded = {name: np.concatenate([each[name][1:] for each in episodes]) for name in episodes[0]}
    states = run.agent.visited_states()
    rows = [recorded["physics"].astype("f").tolist().index(state) for state in states.tolist()]
    assert len(set(rows)) == 16
    # The files hold dm_control's own observations, and its reward for running.
    expected = run.agent.reward_prompts({"state": recorded["observation"][rows]}, recorded["reward"][rows].T)
    with Prompter(run, episodes=1) as prompter:
        prompt = prompter.reward("run")
    assert prompt.steps == 1000
    np.testing.assert_allclose(prompt.vectors, expected, atol=1e-4)
