"""The `dataset` buffer on Minari data sets that these tests record."""

import json
import runpy
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest

import rlx
from rlx_buffers import Dataset
from tests.core.helpers import ROOT
from tests.plugins.fb.point import Point
from tests.plugins.fb.small import recipe
from tests.plugins.fb.test_runs import EMD, QUICK, STANDING_STILL

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")

PENDULUM = {"type": "gymnasium", "id": "Pendulum-v1", "num_envs": 1}
STATE = rlx.Storage(source=rlx.TransitionSource, groups=("state",))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return tmp_path / "minari"


def save(episodes, observation_space, action_space, **options):
    buffers = [minari.data_collector.EpisodeBuffer(id=index, **episode) for index, episode in enumerate(episodes)]
    spaces = {"observation_space": observation_space, "action_space": action_space}
    minari.create_dataset_from_buffers("test/data-v0", buffers, **spaces, **options)


def ending(steps, terminated=False):
    last = np.arange(steps) == steps - 1
    return {"terminations": last & terminated, "truncations": last & (not terminated)}


def record_pendulum(change=lambda episode: None, **options):
    """Episodes of 5, 1 and 9 steps, of which the first is marked as terminated."""
    env, random, episodes = gymnasium.make("Pendulum-v1"), np.random.default_rng(0), []
    for steps in (5, 1, 9):
        first, actions = env.reset(seed=steps)[0], random.uniform(-2, 2, (steps, 1)).astype("f")
        observations, rewards = zip(*(env.step(action)[:2] for action in actions), strict=True)
        episodes.append({"observations": np.array([first, *observations]), "actions": actions})
        episodes[-1] |= {"rewards": np.array(rewards), **ending(steps, terminated=steps == 5)}
    change(episodes[-1])
    save(episodes, env.observation_space, options.pop("action_space", env.action_space), **options)
    return episodes


def build(storage=STATE, env=PENDULUM, **settings):
    settings = Dataset.Settings(**settings or {"minari_id": "test/data-v0"})
    with closing(rlx.make_env({"env": env})) as built:
        assert Dataset.plan(settings, built.spec, storage) > 0
        return Dataset(settings, built, storage, rlx.Context(seed=0))


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_it_draws_exactly_the_recorded_transitions_with_actions_in_the_unit_range(data_format):
    recorded = [
        np.column_stack([obs[:-1], actions / 2, obs[1:], *rest])
        for obs, actions, *rest in (episode.values() for episode in record_pendulum(data_format=data_format))
    ]
    buffer = build()
    batch = buffer.sample(500)
    drawn = [batch.obs["state"], batch.action, batch.next_obs["state"], batch.reward, batch.terminated, batch.truncated]
    assert len(buffer) == 15
    np.testing.assert_allclose(np.unique(np.column_stack(drawn), axis=0), np.unique(np.vstack(recorded), axis=0), 1e-6)


@pytest.mark.parametrize("inside", ["", "data"])
def test_a_folder_gives_what_the_id_does(home, inside):
    record_pendulum()
    by_folder = build(minari_folder=str(home / "test/data-v0" / inside))
    np.testing.assert_array_equal(by_folder.sample(20).action, build().sample(20).action)


def test_fb_learns_from_random_play(tmp_path):
    env, random = Point(Point.Settings(num_envs=1, episode_steps=100), rlx.Context(seed=0)), np.random.default_rng(0)
    episodes = []
    for _ in range(32):
        first, actions = env.reset(), random.uniform(-1, 1, (100, 2)).astype("f")
        seen = [first, *(env.step(action[None]).next_obs for action in actions)]
        observations = {name: np.vstack([obs[name] for obs in seen]) for name in first}
        episodes.append({"observations": observations, "actions": actions, "rewards": np.zeros(100), **ending(100)})
        episodes[-1]["infos"] = {"physics": observations["position"]}
    save(episodes, env.spec.observation_space, env.spec.action_space)
    offline = {"buffers": {"replay": {"type": "dataset", "minari_id": "test/data-v0"}}, "train": {"updates": 300}}
    run = rlx.run(recipe("fb", **QUICK) | offline, out=tmp_path / "run")
    assert run.summary["env_steps"] == 0
    assert run.summary["last"][EMD] < 0.7 * STANDING_STILL

    storage = rlx.Storage(source=rlx.TransitionSource, groups=("position",), info=("physics",))
    batch = build(storage, {"type": "tests.plugins.fb.point:Point"}).sample(100)
    np.testing.assert_array_equal(batch.info["physics"], batch.next_obs["position"])


def test_the_example_records_data_that_the_offline_recipe_takes(tmp_path):
    runpy.run_path(ROOT / "examples/record_minari.py")["record"](episodes=3)
    overrides = [
        "buffers.replay.minari_id=maze/random-v0",
        "train.updates=2",
        "evaluators.reward_tasks.episode_steps=2",
    ]
    run = rlx.run("fb_offline", overrides, tmp_path / "run")
    assert run.summary["updates"] == 2
    assert run.agent.visited_states().shape == (2 * run.recipe["agent"]["batch_size"], 4)


def test_data_of_another_env_is_refused():
    record_pendulum()
    with pytest.raises(rlx.InputError, match=r"test/data-v0: episode 0 has obs.state of shape \(6, 3\).*\(6, 2\)"):
        build(env={"type": "pendulum"})


def test_missing_physics_states_come_with_advice():
    record_pendulum()
    storage = rlx.Storage(source=rlx.TransitionSource, groups=("state",), info=("physics",))
    with pytest.raises(rlx.InputError, match=r"lacks info\.physics.*agent\.state_sample=0"):
        build(storage, {"type": "pendulum", "observe_direction": True})


def test_a_bad_value_in_a_late_episode_is_refused():
    record_pendulum(lambda episode: episode["observations"].__setitem__(3, np.nan))
    with pytest.raises(rlx.InputError, match=r"episode 2 has values of obs\.state that are not finite"):
        build()


def test_actions_without_bounds_are_refused():
    record_pendulum(action_space=gymnasium.spaces.Box(-np.inf, np.inf, (1,)))
    with pytest.raises(rlx.InputError, match="needs a Box with bounds"):
        build()


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("main_data.hdf5", lambda content: content[:2000], "cannot be read as Minari data"),
        ("metadata.json", lambda content: content[:-5], "cannot be read as Minari data"),
        ("metadata.json", lambda content: content.replace(b'"action_space"', b'"other"'), "does not state"),
        ("metadata.json", lambda content: json.dumps(json.loads(content) | {"total_steps": 9}).encode(), "more steps"),
    ],
)
def test_a_damaged_data_set_is_named(home, file, change, cause):
    record_pendulum()
    path = home / "test/data-v0/data" / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(rlx.InputError, match=f"test/data-v0.*{cause}"):
        build()


def test_an_absent_data_set_or_library_comes_with_advice(tmp_path, monkeypatch):
    with pytest.raises(rlx.InputError, match="minari download"):
        build()
    with pytest.raises(rlx.InputError, match="no such folder"):
        build(minari_folder=str(tmp_path))
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(rlx.InputError, match=r"pip install 'minari\[arrow,hdf5\]' pillow"):
        build()


@pytest.mark.parametrize("sources", [[], ["buffers.replay.run=a", "buffers.replay.minari_id=b"]])
def test_the_offline_recipe_needs_one_source(sources):
    with pytest.raises(rlx.InputError, match=r"buffers\.replay.*give one of `run`, `minari_id`, `minari_folder` and"):
        rlx.check("fb_offline", sources)
