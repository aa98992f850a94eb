"""Stopping and resuming the shipped agents equals never stopping, in every byte of every component."""

import pytest

import rlx
from rlx_bfm_lite import BFMLite
from rlx_buffers import Episodes, Trajectories
from rlx_fb import FB
from tests.core.helpers import results, saved_parts
from tests.integration import tiny
from tests.integration.stopping import run_until_stopped

OVERLAPPED = tiny.fb_cpr_aux()
OVERLAPPED["train"]["overlap"] = True


def assert_resumes_exactly(recipe, folder, stops):
    whole = rlx.run(recipe, out=folder / "whole")
    assert whole.summary["updates"] > 3
    for index, stop in enumerate(stops):
        run = folder / f"stopped-{index}"
        run_until_stopped(recipe, run, stop)
        assert saved_parts(run)["agent.safetensors"] != saved_parts(whole.folder)["agent.safetensors"]
        rlx.resume(run, trust_code=True)
        differing = [name for name, content in saved_parts(whole.folder).items() if saved_parts(run)[name] != content]
        assert not differing, f"after a stop at {stop}"
        assert results(run) == results(whole.folder)


def test_fb_cpr_aux(tmp_path):
    assert_resumes_exactly(tiny.fb_cpr_aux(), tmp_path, [(Trajectories.add, 2), (FB.update, 9)])


def test_fb_cpr_aux_on_the_g1(tmp_path):
    assert_resumes_exactly(tiny.matching_g1(tmp_path), tmp_path, [(FB.update, 13)])


def test_bfm_zero_which_updates_while_the_g1_steps(tmp_path):
    assert_resumes_exactly(tiny.bfm_zero(tmp_path), tmp_path, [(FB.update, 13)])


def test_bfm_lite_which_updates_while_the_g1_steps(tmp_path):
    assert_resumes_exactly(tiny.bfm_lite(tmp_path), tmp_path, [(BFMLite.update, 13)])


def test_offline_fb(tmp_path):
    source = rlx.run(tiny.fb_cpr_aux(), ["agent.type=fb", "prioritizer=null", "evaluators=null"], tmp_path / "source")
    assert_resumes_exactly(tiny.offline_fb(source.folder), tmp_path, [(FB.update, 5)])


def test_defmarl(tmp_path):
    # In the middle of a rollout, and with a whole one waiting for its update.
    assert_resumes_exactly(tiny.defmarl(), tmp_path, [(Episodes.add, 19), (Episodes.add, 24)])


@pytest.mark.parametrize(
    "recipe", [tiny.fb_cpr_aux(), OVERLAPPED, tiny.defmarl()], ids=["fb_cpr_aux", "overlapped", "defmarl"]
)
def test_an_extended_run_equals_a_longer_one(recipe, tmp_path):
    rlx.run(recipe, out=tmp_path / "whole")
    rlx.run(recipe, ["train.env_steps=112"], tmp_path / "extended")
    rlx.resume(tmp_path / "extended", {"train.env_steps": recipe["train"]["env_steps"]}, trust_code=True)
    assert saved_parts(tmp_path / "extended") == saved_parts(tmp_path / "whole")
