from types import SimpleNamespace

import numpy as np

import rlx
from rlx._kinds.env import repeated_step
from tests.core import toys
from tests.core.helpers import OFFLINE, TOY, refusal


def counting_env(ends_at):
    """Counts its steps. Each environment's first episode terminates at its own count, and the next begins at 100."""
    count = np.zeros(len(ends_at), np.float32)

    def step(action):
        reached = count + 1
        ended = reached == ends_at
        count[:] = np.where(ended, 100, reached)
        return rlx.Step(
            obs={"count": count[:, None].copy()},
            next_obs={"count": reached[:, None]},
            reward=reached,
            terminated=ended,
            truncated=reached == 101,
            info={"aux": 10 * reached[:, None], "physics": reached[:, None]},
        )

    return SimpleNamespace(step=step)


def test_a_repeated_action_is_one_transition_that_never_spans_a_reset():
    step = repeated_step(counting_env([1, 2, 3, 4]), np.zeros((4, 1)), times=3)
    assert step.next_obs["count"][:, 0].tolist() == step.info["physics"][:, 0].tolist() == [1, 2, 3, 3]
    assert step.obs["count"][:, 0].tolist() == [102, 101, 100, 3]
    assert step.reward.tolist() == [1, 3, 6, 6]
    assert step.info["aux"][:, 0].tolist() == [10, 15, 20, 20]
    assert step.terminated.tolist() == [True, True, True, False]
    assert not step.truncated.any()


def test_budgets_count_env_steps_and_the_agent_counts_transitions():
    summary = rlx.run(TOY, ["train.action_repeat=3"]).summary
    # Ten transitions of four envs, and three updates after each but the first.
    assert (summary["env_steps"], summary["updates"]) == (120, 27)


def test_an_offline_run_cannot_repeat_actions():
    assert "train.action_repeat: only a run that collects" in refusal(TOY, *OFFLINE, "train.action_repeat=2")


def test_any_agent_holds_its_actions_after_training_as_it_did_in_it(monkeypatch):
    run = rlx.run(TOY, ["train.action_repeat=3"])
    monkeypatch.setattr(toys.Wanderer, "act", lambda self, obs: rlx.Decision(obs["count"]))
    actor = run.agent.actor(1)
    assert [actor.act({"count": np.array([step])}).action[0] for step in range(7)] == [0, 0, 0, 3, 3, 3, 6]
