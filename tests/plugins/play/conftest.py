from contextlib import ExitStack, closing

import pytest

import rlx
from rlx_play import Session, Source
from tests.integration import tiny
from tests.plugins.play.playing import settle


@pytest.fixture(scope="session")
def g1_run(tmp_path_factory):
    """Its episodes outlast a stride, so that it keeps states from which to infer prompts."""
    folder = tmp_path_factory.mktemp("g1")
    overrides = ["evaluators=null", "prioritizer=null", "train.overlap=false", "env.episode_steps=40"]
    overrides += ["train.env_steps=160", "train.eval_every=null", "train.checkpoint_every=160", "agent.burst_every=80"]
    return rlx.run(tiny.bfm_lite(folder), overrides, folder / "run").folder


@pytest.fixture
def play():
    """Opens a run on a free port. No step is taken but by `turn`."""
    with ExitStack() as stack:

        def opened(path, *overrides):
            source = Source(str(path), overrides)
            session = stack.enter_context(closing(Session(source, source.open(), "127.0.0.1", 0)))
            settle(session)
            return session

        yield opened
