"""Secrets stay out of runs, and stored runs run no code unasked."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

import rlx
from rlx._errors import without_credentials
from tests.core import toys
from tests.core.helpers import TOY, command, refusal, write

LOCAL = """
from tests.core.toys import Regressor

class Local(Regressor):
    pass

def reward():
    return 1
"""


@pytest.fixture
def _local_module():
    write("project/local_parts.py", LOCAL)
    yield
    sys.modules.pop("local_parts", None)


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://me:pw@example.org:5000/x", "https://example.org:5000/x"),
        ("https://token@example.org", "https://example.org"),
        ("postgresql+psycopg://me:p@ss/w0rd@example.org/db", "postgresql+psycopg://example.org/db"),
        ("mysql://example.org/db?user=me&password=pw&ssl=1", "mysql://example.org/db?user=me&ssl=1"),
        ("https://example.org/?access_token=pw", "https://example.org/"),
        ("mssql+pyodbc://example.org/?odbc_connect=PWD%3Dpw&secret_id=pw", "mssql+pyodbc://example.org/"),
        ("https://me:pw@${oc.env:HOST}", "https://${oc.env:HOST}"),
        ("https://me:${oc.env:PW}@example.org", None),
        ("https://example.org:5000/walk@10s", None),
        ("sqlite:////data/me@lab/runs.db", None),
    ],
)
def test_credentials_are_cut_from_uris(given, kept):
    assert without_credentials(given) == (kept or given)


def test_secrets_reach_the_components_and_nothing_else(monkeypatch, capsys):
    monkeypatch.setenv("TOY_SECRET", "swordfish")
    overrides = [
        "diary.uri=https://me:hunter2@example.org",
        "env.label=${oc.env:TOY_SECRET}",
        "diary.mood=a ${env.label}",
    ]
    printed = [command(capsys, "check", TOY, *overrides), command(capsys, "run", TOY, *overrides, "--out", "run")]
    diary = toys.Diary.latest

    assert (diary.settings.uri, diary.settings.mood) == ("https://me:hunter2@example.org", "a swordfish")
    assert diary.run.recipe["diary"] == {"uri": "https://example.org", "mood": "a ${env.label}"}
    assert rlx.load("run").recipe["env"]["label"] == "${oc.env:TOY_SECRET}"
    for secret in ("swordfish", "hunter2"):
        assert secret not in f"{printed} {diary.run}"
        assert secret.encode() not in stored_bytes("run")
    rlx.resume("run")
    assert toys.Diary.latest.settings.mood == "a swordfish"


def test_messages_do_not_quote_secrets(monkeypatch):
    def leak(self, buffers):
        raise ConnectionError("no answer to refuse-swordfish")

    monkeypatch.setenv("TOY_SECRET", "refuse-swordfish")
    for key in ("seed", "env.label", "agent.type", "agent", "train.init_from"):
        message = refusal(TOY, f"{key}=${{oc.env:TOY_SECRET}}")
        assert key in message
        assert "swordfish" not in message
    assert "hunter2" not in refusal(TOY, f"diary.uri=https://me:{'hunter2' * 20}@example.org/${{nowhere}}")
    with monkeypatch.context() as patch:
        plan = toys.Drift.plan
        patch.setattr(toys.Drift, "plan", lambda settings: replace(plan(settings), facts={"file": "refuse-swordfish"}))
        assert rlx.check(TOY, ["diary.mood=${oc.env:TOY_SECRET}"]).facts == {"file": "${oc.env:TOY_SECRET}"}
    monkeypatch.setattr(toys.Regressor, "update", leak)
    with pytest.raises(ConnectionError):
        rlx.run(TOY, ["diary.mood=${oc.env:TOY_SECRET}"], "run")
    assert b"swordfish" not in stored_bytes("run")


def test_opening_a_run_does_not_need_its_listeners_secrets(monkeypatch):
    monkeypatch.setenv("TOY_SECRET", "swordfish")
    rlx.run(TOY, ["diary.uri=${oc.env:TOY_SECRET}"], "run")
    monkeypatch.delenv("TOY_SECRET")
    assert rlx.load("run").evaluate()["eval/distance/error"] < 0.01


@pytest.mark.usefixtures("_local_module")
@pytest.mark.parametrize("setting", ["agent: {type: 'local_parts:Local'}", "env: {reward: 'local_parts:reward'}"])
def test_a_stored_run_imports_local_code_only_when_trusted(setting, monkeypatch, capsys):
    path_before = list(sys.path)
    run = rlx.run(write("project/recipe.yaml", f"extends: {TOY}\n{setting}"), out="run")
    assert "rlx eval run --trust-code" in capsys.readouterr().out
    assert rlx.import_code("local_parts:reward")() == 1
    del sys.modules["local_parts"]
    monkeypatch.setattr(sys, "path", list(path_before))
    monkeypatch.chdir(run.folder)

    for verb in ("eval", "resume"):
        refused = command(capsys, verb, run.folder)
        assert refused.status == 2
        assert "--trust-code" in refused.err
    assert rlx.load(run.folder).summary["status"] == "finished"
    assert "local_parts" not in sys.modules
    assert sys.path == path_before
    for verb in ("eval", "resume"):
        assert command(capsys, verb, run.folder, "--trust-code").status == 0
    assert rlx.import_code("local_parts:reward")() == 1


@pytest.mark.usefixtures("_local_module")
def test_trust_does_not_leak_through_an_interpolation(monkeypatch):
    rlx.run(TOY, out="run")
    monkeypatch.syspath_prepend("project")
    stored = "env: {type: drift}\nbuffers: {x: {type: 'local_parts:Local'}}\nagent: ${buffers.x}"
    write("run/recipe.yaml", stored)
    with pytest.raises(rlx.InputError, match="--trust-code"):
        rlx.load("run", ["buffers.x.verbose=true"])
    assert "local_parts" not in sys.modules


def test_code_that_the_user_types_and_plain_names_need_no_flag():
    rlx.run(TOY, ["env.reward=upright"], "run")
    assert rlx.load("run", ["evaluators.mine.type=tests.core.toys:Size"]).evaluate()["eval/mine/envs"] == 7
