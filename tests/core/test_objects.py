"""Classes and functions as values, defined as a notebook defines them."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rlx
from tests.core import toys
from tests.core.helpers import TOY, command, saved_parts, write

CELL = """
import rlx
from tests.core import toys

SCALE = {scale}
calls = []

def scaled(value):
    return SCALE * value

class MineSettings(toys.Regressor.Settings):
    offset: float = {offset}
    "Added to the mark."

class Mine(toys.Regressor):
    Settings = MineSettings

    def update(self, buffers):
        calls.append(1)
        return super().update(buffers) | {{"mark": self.mark()}}

    def mark(self):
        return scaled({mark}) + self.settings.offset
"""


def cell(mark=1, scale=1, offset=0):
    names = {"__name__": "__main__"}
    exec(CELL.format(mark=mark, scale=scale, offset=offset), names)
    return names["Mine"]


def stored_as(key, value):
    section, name = key.split(".")
    return rlx.check(TOY, {key: value}).recipe[section][name]


def test_each_run_keeps_the_definition_that_it_was_given():
    first, second = (rlx.run(TOY, {"agent.type": cell(mark)}) for mark in (1, 2))
    assert [run.summary["last"]["train/mark"] for run in (first, second)] == [1, 2]
    assert [rlx.load(run.folder).agent.mark() for run in (first, second)] == [1, 2]
    assert rlx.resume(first.folder, {"train.env_steps": 160}).summary["last"]["train/mark"] == 1
    with pytest.raises(rlx.InputError, match=r"agent\.type: cannot change"):
        rlx.resume(first.folder, {"agent.type": cell(2)})


def test_a_name_follows_the_definition_and_what_it_reads():
    agent = cell()
    name = stored_as("agent.type", agent)
    rlx.run(TOY, {"agent.type": agent})
    assert stored_as("agent.type", agent) == stored_as("agent.type", cell()) == name
    others = [stored_as("agent.type", other) for other in (cell(mark=2), cell(scale=2), cell(offset=2), cell("-1"))]
    assert len({name, *others}) == 5
    assert stored_as("agent.type", cell("SCALE + 2")) != stored_as("agent.type", cell("SCALE - 2"))

    def towards(goal):
        return lambda: goal

    functions = [
        towards(np.zeros(2000)),
        towards(np.eye(1, 2000, 1000)[0]),
        partial(max, 1),
        partial(max, 2),
        lambda: 0,
    ]
    names = [stored_as("env.reward", function) for function in functions]
    assert [rlx.import_code(name) for name in names] == functions


def name_of_reward(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return rlx.to_plain(names["reward"])


@pytest.mark.parametrize(
    "source",
    [
        "W = {}\ndef reward(xs): return sum(W * x for x in xs)",
        "import functools\n@functools.cache\ndef weight(): return {}\ndef reward(): return weight()",
        "class reward:\n    _weight = {}",
        "class reward:\n    @staticmethod\n    def _weight(): return {}",
        "reward = [None, lambda a, b: a + b, lambda a, b: a - b][{}]",
        "import pydantic, rlx\nclass reward(rlx.Settings):\n    x: list = pydantic.Field(default_factory=lambda: [{}])",
    ],
)
def test_no_change_of_a_definition_goes_unseen(source):
    assert name_of_reward(source.format(1)) == name_of_reward(source.format(1)) != name_of_reward(source.format(2))


def test_a_counter_is_no_part_of_a_definition():
    source = "calls = {}\ndef reward():\n    global calls\n    calls += 1"
    assert name_of_reward(source.format(1)) == name_of_reward(source.format(2))


def test_another_process_must_give_the_code_again(capsys):
    train = f"rlx.run({str(TOY)!r}, {{'agent.type': Mine, 'train.env_steps': 80}}, 'run')"
    subprocess.run([sys.executable, write("train.py", CELL.format(mark=7, scale=1, offset=0) + train)], check=True)
    for arguments in (["eval", "run"], ["resume", "run", "--trust-code"]):
        refused = command(capsys, *arguments)
        assert refused.status == 2
        assert "Give it again as an override: {'agent.type': Mine}" in refused.err

    rlx.resume("run", {"agent.type": cell(7), "train.env_steps": 120})
    assert saved_parts("run") == saved_parts(rlx.run(TOY, {"agent.type": cell(7)}).folder)


def test_a_run_of_the_first_format_takes_only_its_own_code_again():
    rlx.run(TOY, {"agent.type": cell(4), "train.env_steps": 80}, "run")
    write("run/recipe.yaml", Path("run/recipe.yaml").read_text().removeprefix("format: 2\n"))
    with pytest.raises(rlx.InputError, match=r"agent\.type: cannot change"):
        rlx.resume("run", {"agent.type": cell(5)})
    assert rlx.resume("run", {"agent.type": cell(4), "train.env_steps": 120}).summary["env_steps"] == 120


def test_what_can_be_imported_is_stored_by_its_path_and_needs_trust():
    run = rlx.run(TOY, {"agent.type": toys.Regressor, "env.type": toys.PrioritisedDrift, "train.overlap": True})
    assert run.recipe["agent"]["type"] == "tests.core.toys:Regressor"
    with pytest.raises(rlx.InputError, match="trust_code=True"):
        rlx.load(run.folder).evaluate()


def test_overlap_takes_such_an_agent_and_refuses_such_an_env():
    class Local(toys.PrioritisedDrift):
        pass

    assert rlx.run(TOY, {"agent.type": cell(3), "train.overlap": True}).summary["last"]["train/mark"] == 3
    for key, value in (("env.type", Local), ("env.reward", lambda: 1), ("env.reward", "__main__:reward")):
        with pytest.raises(rlx.InputError, match=f"train.overlap: .* cannot import {key}; move"):
            rlx.check(TOY, {key: value, "train.overlap": True})


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("env.label", lambda: 1, "env.label: this setting takes no class or function"),
        ("agent.type", lambda: 1, "is not a subclass of rlx.Agent"),
        ("agent.type", object(), "a class or a function, not an object of type object"),
    ],
)
def test_code_in_the_wrong_place_is_refused(key, value, message):
    with pytest.raises(rlx.InputError, match=message):
        rlx.check(TOY, {key: value})
