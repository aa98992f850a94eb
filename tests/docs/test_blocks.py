"""Every page's commands and code, run in order at a small size."""

import re
from pathlib import Path

import numpy as np
import pytest

import rlx
from rlx_world import World
from tests.docs.pages import PAGES, ROOT, blocks
from tests.docs.reader import PROSE


def first_hour(names, output):
    assert rlx.load("runs/first").summary["updates"] > 0
    assert all(Path(file).stat().st_size > 1000 for file in ("wave.mp4", "policy.onnx"))
    assert rlx.load("runs/mine").recipe["env"]["motions"] == str(Path("my_motions").absolute())


def tutorial(names, output):
    written = {file.relative_to(Path()) for file in Path().glob("src/*/*.py")} | set(Path().glob("*.yaml"))
    for file in {*written, Path("tests/test_tiny_ppo_contract.py")}:
        assert file.read_text() == (ROOT / "examples/ppo" / file).read_text(), f"{file} differs from the example"
    assert rlx.load("runs/cartpole").summary["env_steps"] == 256


def plugins(names, output):
    assert rlx.load("runs/inverse").summary["last"]["train/inverse_loss"] > 0


def scaling(names, output):
    page = (ROOT / "docs/scaling.md").read_text(encoding="utf-8")
    reported = re.findall(r"^#(?: Parameters:| Memory:| +agent| +buffers\.r\w+) +(.*)$", output, re.MULTILINE)
    assert len(reported) == 12
    assert [figure for figure in reported if f"| {figure} |" not in page] == []


def own_robot(names, output):
    assert all(Path(file).stat().st_size > 1000 for file in ("walk.mp4", "arm.onnx"))


def prompts(names, output):
    assert np.isfinite(names["rollout"].states).all()
    assert not np.allclose(names["rollout"].states, names["clip"].physics[:1])


def export(names, output):
    assert names["action"].shape == (1, 29)
    assert names["prompt"].shape == (1, names["meta"]["prompt_size"])
    assert names["meta"]["prompt_length"] is None
    np.testing.assert_array_equal(names["prompt"], names["code"])


def world(names, output):
    assert names["world"].simulator.get_parameter("opt.gravity")[2:5, 2].tolist() == [-9, -1.62, -9]
    assert names["obs"].shape == (256, 4)


def every_pole_stays_up(names, output):
    assert names["world"].simulator.time == pytest.approx(100 * 0.008)


OUTCOMES = {
    "docs/first_hour.md": first_hour,
    "docs/tutorial.md": tutorial,
    "docs/plugins.md": plugins,
    "docs/scaling.md": scaling,
    "docs/own_robot.md": own_robot,
    "docs/prompts.md": prompts,
    "docs/export.md": export,
    "docs/world.md": world,
    "plugins/world/README.md": every_pole_stays_up,
}


@pytest.mark.parametrize("page", [page for page in PAGES if any(b.language not in PROSE for b in blocks(ROOT / page))])
def test_a_reader_can_follow(page, reader, capsys):
    if any("video" in block.text for block in blocks(ROOT / page)):
        try:
            World("pendulum").picture(0, 8, 8)
        except (rlx.InputError, rlx.RunError) as error:
            pytest.skip(str(error))
    reader.follow(ROOT / page)
    if page in OUTCOMES:
        OUTCOMES[page](reader.names, capsys.readouterr().out)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nrlx run bfm_zero agent.no_such_key=1\n```", "status 2"),
        ("```sh\nrlx run bfm_zero env.num_envs=many\n```", "status 2"),
        ("```sh\ncurl example\n```", "cannot run here"),
        ("```python\nimport rlx\nrlx.no_such_name\n```", "no_such_name"),
        ("```yaml\nprioritizer: {type: emd, mode: cubic}\n```", "prioritizer.mode"),
        ("```\nrlx list\n```", "language"),
        ("<!-- not run: it blocks -->\n```sh\nrlx ui --no-such-option\n```", "no-such-option"),
        ("<!-- not run `rlx ui`: it blocks -->\n```sh\nrlx ui\nrlx check nothing\n```", "status 2"),
        ("<!-- not run `rlx ui`: it blocks -->\n```sh\nrlx list\n```", "no command starts"),
        ("<!-- not run -->\n```sh\nrlx list\n```", "should be a mark"),
    ],
)
def test_a_faulty_page_fails(text, complaint, reader):
    Path("page.md").write_text(text)
    with pytest.raises(Exception, match=complaint):
        reader.follow(Path("page.md"))
