import io
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageSequence

import rlx
from rlx_defmarl import InforMarl, Safety
from rlx_particles import Target
from tests.plugins.defmarl.helpers import Training, make_target, weights


class Still(rlx.Actor):
    def act(self, obs):
        return rlx.Decision(np.zeros((*obs["edges"].shape[:2], 2), np.float32))


class Drifting(Target):
    """In the last environment an agent drifts out of an obstacle: 0.05, 0.08, 0.11 and 0.14 from its centre."""

    def reset(self):
        agents = np.tile([[0.0, 0, 0, 0], [1, 1, 0, 0]], (self.spec.num_envs, 1, 1))
        agents[-1, 0] = [0.55, 0, 1, 0]
        return self.place(agents, [[0, 0], [1, 1]], [[0.5, 0]])


class Quitting(Drifting):
    """The last environment's episode terminates at once, and the steps that follow belong to another."""

    def step(self, action):
        step = super().step(action)
        last = np.arange(self.spec.num_envs) == self.spec.num_envs - 1
        info = step.info | {"measures": np.full((len(last), 1), self._elapsed or 4)}
        return replace(step, terminated=last, info=info)


def evaluate_drifting(task=Drifting, **settings):
    def make_env(seed, **changes):
        return task(
            Target.Settings(**{"num_agents": 2, "num_obstacles": 1, "episode_steps": 4} | changes), rlx.Context()
        )

    evaluator = Safety(Safety.Settings(episodes=2, **settings), make_env, rlx.Context())
    return evaluator.evaluate(SimpleNamespace(actor=lambda num_envs: Still()))


def test_metrics_count_agents_and_not_episodes_or_steps():
    evaluation = evaluate_drifting()
    cost = (0.01 * (0.55 + 0.58 + 0.61 + 0.64) + 4 * 0.001) / 2
    expected = {"safety_rate": 0.75, "safe_episodes": 0.5, "cost": cost / 2, "worst_constraint": 0.55}
    expected |= {"safety_rate_agents": 1, "safety_rate_obstacles": 0.75, "goals_reached": 0.75}
    assert evaluation.metrics == pytest.approx(expected | {"violation": 1.07 / 2, "episode_steps": 4})
    assert [row["safety_rate"] for row in evaluation.table] == [1, 0.5]


def test_nothing_counts_after_an_episode_has_ended():
    evaluation = evaluate_drifting(Quitting, video=True)
    going_on, ended = ({name: row[name] for name in ("episode_steps", "goals_reached")} for row in evaluation.table)
    assert (going_on, ended) == ({"episode_steps": 4, "goals_reached": 4}, {"episode_steps": 1, "goals_reached": 1})
    assert (evaluation.table[1]["cost"], evaluation.table[1]["violation"]) == pytest.approx((0.0065 / 2, 0.55))
    assert Image.open(io.BytesIO(evaluation.files["episode.gif"])).n_frames == 1


def test_the_env_can_differ_from_that_of_training():
    assert evaluate_drifting(env={"episode_steps": 3}).metrics["episode_steps"] == 3


def test_the_video_shows_an_unsafe_episode_and_marks_its_violations():
    film = Image.open(io.BytesIO(evaluate_drifting(video=True).files["episode.gif"]))
    corners = [frame.convert("RGB").getpixel((2, 2)) for frame in ImageSequence.Iterator(film)]
    assert [red > 2 * green for red, green, _ in corners] == [True, True, False, False]


def test_evaluations_repeat_leave_the_agent_alone_and_record_the_method():
    agent = Training(consensus="neighbours").agent
    before = weights(agent), agent.state_dict()["rng"]
    settings = Safety.Settings(episodes=4, num_envs=2, extremes=True)
    first, second = (Safety(settings, make_target, rlx.Context(seed)).evaluate(agent) for seed in (1, 2))
    assert first == second
    np.testing.assert_equal((weights(agent), agent.state_dict()["rng"]), before)
    assert len({row["cost"] for row in first.table}) == 4
    assert first.table[0]["consensus"] == "neighbours"
    assert first.metrics["cost_at_z_min"] != first.metrics["cost_at_z_max"]


def test_extremes_need_a_budget():
    with pytest.raises(rlx.InputError, match="only the agent defmarl"):
        Safety.plan(Safety.Settings(extremes=True), make_target(0).spec, Target, InforMarl)
