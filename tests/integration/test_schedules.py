"""A schedule is a share of the budget with which its run began."""

import pytest

import rlx
from rlx_toolkit import Trained
from tests.integration import tiny
from tests.plugins.fb.small import recipe


@pytest.fixture
def rates(monkeypatch):
    """The factor on the learning rates in each update."""
    factors, scale_rate = [], Trained.scale_rate
    monkeypatch.setattr(Trained, "scale_rate", lambda self, factor: factors.append(factor) or scale_rate(self, factor))
    return factors


def decaying(env_steps, share="100%"):
    """One update after each step of 16 environments."""
    return recipe("fb", env_steps, lr_decay_updates=share, warmup_steps=0, batch_size=8) | {"evaluators": None}


@pytest.mark.parametrize(("env_steps", "share", "updates"), [(160, "100%", 10), (320, "100%", 20), (320, "25%", 5)])
def test_the_rates_fall_over_that_share_of_the_run(env_steps, share, updates, rates, tmp_path):
    rlx.run(decaying(env_steps, share), out=tmp_path)
    expected = [1 - 0.9 * min(update / updates, 1) for update in range(env_steps // 16)]
    assert rates[::3] == pytest.approx(expected)


def test_an_extended_run_keeps_its_schedule_and_says_so(rates, tmp_path, capsys):
    rlx.run(decaying(160), out=tmp_path)
    assert f"rlx run {tmp_path}/recipe.yaml train.env_steps=320" in capsys.readouterr().out
    rlx.resume(tmp_path, ["train.env_steps=320"], trust_code=True)
    assert rates[30:] == pytest.approx([0.1] * 30)
    assert "agent.lr_decay_updates: a share counts from" in capsys.readouterr().err


def test_a_team_counts_its_rollouts(tmp_path):
    def weights(name, decay):
        return rlx.run(tiny.defmarl(), {"agent.lr_decay_updates": decay}, tmp_path / name).history()[-1]

    assert weights("share", "50%") == weights("count", 3) != weights("other", 6)


def test_a_share_of_minutes_is_refused():
    with pytest.raises(rlx.InputError, match=r"agent\.lr_decay_updates: is a share of the budget"):
        rlx.check(decaying(160), ["train.env_steps=null", "train.minutes=1"])
