"""`rlx import`, on files with the published layout and against a mock of Hugging Face."""

import hashlib
import json
import math
import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest

import rlx
from rlx_bfm_zero import import_checkpoint
from rlx_humanoid import starter_motions
from tests.core.helpers import command
from tests.plugins.bfm_zero import published
from tests.plugins.bfm_zero.published import HARD, SOFT, STATISTICS
from tests.plugins.humanoid.g1_helpers import write_motions

TENSORS = {"hard_waist": published.random_tensors(0), "soft_waist": published.random_tensors(1)}
OBS = {name: np.random.default_rng(size).normal(size=(5, size)).astype("f") for name, size in published.GROUPS.items()}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    published.write(folder / HARD, TENSORS["hard_waist"])
    published.write(folder / SOFT, TENSORS["soft_waist"])
    return folder


@pytest.fixture(scope="module")
def imported(repository, tmp_path_factory):
    return import_checkpoint(repository, out=tmp_path_factory.mktemp("imported") / "run")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Overrides that give the env one short clip."""
    folder, motion = tmp_path_factory.mktemp("motions"), starter_motions()[-1]
    write_motions([replace(motion, name="clip", qpos=motion.qpos[:40])], folder)
    return [f"env.motions={folder}", "env.threads=1"]


def assert_computes(run, tensors):
    agent = rlx.load(run).agent
    actor, z = agent.actor(5), published.code(tensors, OBS)
    actor.prompt = z[::-1].astype("f")
    np.testing.assert_allclose(agent.goal_prompts(OBS), z, atol=1e-5)
    np.testing.assert_allclose(actor.act(OBS).action, published.action(tensors, OBS, z[::-1]), atol=1e-5)


def refusal(capsys, tmp_path, *arguments):
    result = command(capsys, "import", *arguments, "--out", tmp_path / "run")
    assert result.status == 2
    assert not (tmp_path / "run").exists()
    return result.err


def test_the_made_up_file_has_the_published_numbers_of_parameters():
    sizes = published.layer_sizes()
    for prefix, count in {"_actor": 31_906_145, "_backward_map": 201_472}.items():
        assert sum(math.prod(shape) + shape[0] for name, shape in sizes.items() if name.startswith(prefix)) == count


@pytest.mark.parametrize(
    ("place", "flags", "gains"),
    [
        (".", [], "hard_waist"),
        (".", ["--gains", "soft_waist"], "soft_waist"),
        ("model", [], "soft_waist"),
        ("model/checkpoint", [], "soft_waist"),
        (f"{HARD}/model.safetensors", [], "hard_waist"),
    ],
)
def test_each_model_comes_with_its_own_weights_and_gains(repository, tmp_path, capsys, place, flags, gains):
    result = command(capsys, "import", repository / place, *flags, "--out", tmp_path / "run")
    assert (result.status, result.out.strip()) == (0, str(tmp_path / "run"))
    assert "non-commercial" in result.err
    env = rlx.load(tmp_path / "run").recipe["env"]
    assert (env["gains"], env["legacy_angular_velocity"]) == (gains, True)
    assert_computes(tmp_path / "run", TENSORS[gains])


def test_depths_come_from_the_tensors_and_not_from_the_config(tmp_path):
    tensors = published.random_tensors(embedding=4)
    run = import_checkpoint(published.write(tmp_path / HARD, tensors), out=tmp_path / "run")
    assert_computes(run.folder, tensors)


def test_eval_accepts_the_run(imported, small, capsys):
    result = command(capsys, "eval", imported.folder, *small, "--json")
    metrics = json.loads(result.out)
    assert 0 < metrics["eval/tracking/emd"] <= metrics["eval/tracking/distance"]


def test_prompt_accepts_the_run(imported, small, capsys):
    prompts = ["--goal", "clip_20", "--track", "clip", "--steps", 5, "--episodes", 2]
    result = command(capsys, "prompt", imported.folder, *small, *prompts, "--json")
    assert result.status == 0, result.err
    assert [row["kind"] for row in json.loads(result.out)["prompts"]] == ["goal", "track"]


def test_rewards_are_inferred_from_fresh_states(imported, small):
    scorer = {"type": "reward_tasks", "tasks": "[move-ego-0-0]", "fresh_states": 128, "episodes": 2, "episode_steps": 5}
    changes = [f"evaluators.stand.{key}={value}" for key, value in scorer.items()]
    metrics = rlx.load(imported.folder, [*small, *changes]).evaluate()
    assert len(imported.agent.visited_states()) == 0
    assert metrics["eval/stand/unprompted"] == 0
    assert 0 < metrics["eval/stand/return"] <= 5


def test_export_gives_the_published_input_and_the_same_actions(imported, small, tmp_path, capsys):
    import onnxruntime

    assert command(capsys, "export", imported.folder, *small, "--onnx", tmp_path / "policy.onnx").status == 0
    tensors, z = TENSORS["hard_waist"], published.code(TENSORS["hard_waist"], OBS)
    inputs = {
        "actor_obs": np.hstack([OBS["state"], OBS["last_action"], OBS["history_actor"], z], dtype="f"),
        "encoder_obs": np.hstack([OBS["state"], OBS["privileged_state"]]),
    }
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx", providers=["CPUExecutionProvider"])
    actions, codes = session.run(["action", "code"], inputs)
    np.testing.assert_allclose(actions, published.action(tensors, OBS, z), atol=1e-4, rtol=0)
    np.testing.assert_allclose(codes, z, atol=1e-4, rtol=0)


def test_resume_refuses_the_run(imported, capsys):
    result = command(capsys, "resume", imported.folder)
    assert result.status == 2
    assert "holds weights alone" in result.err


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("_actor.policy.3.mlp.1.bias", None, "lacks the tensor"),
        ("_actor.embed_s.0.mlp.1.weight", None, "lacks the tensor"),
        ("_backward_map.net.0.bias", None, "lacks the tensor"),
        (STATISTICS.format("history_actor", "running_var"), None, "lacks the tensor"),
        ("_actor.policy.6.mlp.1.weight", np.zeros((23, 16), "f"), "has shape (23, 16)"),
        ("_actor.policy.0.mlp.1.bias", np.full(16, np.inf, "f"), "not finite"),
        ("_actor.policy.0.mlp.1.bias", np.zeros(16, np.int8), "of type I8"),
        ("_actor.extra.weight", np.zeros(1, "f"), "has no place"),
        (STATISTICS.format("state", "running_var"), -np.ones(64, "f"), "below zero"),
    ],
)
def test_a_wrong_tensor_is_named(tmp_path, capsys, name, values, cause):
    tensors = {key: kept for key, kept in (TENSORS["hard_waist"] | {name: values}).items() if kept is not None}
    message = refusal(capsys, tmp_path, published.write(tmp_path / HARD, tensors))
    assert name in message
    assert cause in message


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model.safetensors", lambda content: content[:-9], "not a whole safetensors file"),
        ("model.safetensors", lambda _: b"", "not a whole safetensors file"),
        ("model.safetensors", lambda _: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("config.json", lambda content: content[:-9], "cannot be read as JSON"),
        ("config.json", lambda _: b"[]", "the top level"),
        ("config.json", lambda content: content.replace(b'"residual"', b'"simple"'), "archi.actor.model"),
        ("config.json", lambda content: content.replace(b'"last_action"', b'"camera"'), "input_filter.key.1"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, capsys, file, change, cause):
    path = published.write(tmp_path / HARD, TENSORS["hard_waist"]) / file
    path.write_bytes(change(path.read_bytes()))
    message = refusal(capsys, tmp_path, tmp_path)
    assert str(path) in message
    assert cause in message


def test_the_gains_are_never_guessed_or_mixed(repository, tmp_path, capsys):
    renamed = published.write(tmp_path / "weights", TENSORS["soft_waist"])
    assert "give --gains" in refusal(capsys, tmp_path, renamed)
    assert "are soft_waist, not hard_waist" in refusal(capsys, tmp_path, repository / SOFT, "--gains", "hard_waist")
    assert "must be hard_waist or soft_waist" in refusal(capsys, tmp_path, renamed, "--gains", "soft")
    assert import_checkpoint(renamed, "soft_waist", tmp_path / "run").recipe["env"]["gains"] == "soft_waist"


def test_a_wrong_folder_is_refused(tmp_path, capsys):
    assert "has no model.safetensors" in refusal(capsys, tmp_path, tmp_path)
    assert "there is no folder" in refusal(capsys, tmp_path, tmp_path / "absent")


REPOSITORY, COMMIT = "LeCAR-Lab/BFM-Zero", "a" * 40
CLOSED = {
    "closed/gated": (401, "GatedRepo", "gated"),
    "closed/forbidden": (403, "", "gated"),
    "closed/private": (401, "RepoNotFound", "private"),
}
COMMANDS = [f"{REPOSITORY} --gains soft_waist", REPOSITORY, "LeCAR-Lab/BFM-One", *CLOSED]
# The client reads its address when it is imported, so these commands share a process of their own.
PROGRAM = """
import contextlib, io, json, runpy, sys
results = {}
for number, arguments in enumerate(sys.argv[1:]):
    sys.argv = ["rlx", "import", *arguments.split(), "--out", f"run{number}"]
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            runpy.run_module("rlx", run_name="__main__")
        except SystemExit as stopped:
            results[arguments] = stopped.code, errors.getvalue()
print(json.dumps(results))
"""


class Hub(BaseHTTPRequestHandler):
    """As much of Hugging Face as the client needs in order to download a file."""

    def do_HEAD(self):
        name, _, rest = urlsplit(self.path).path.partition("/resolve/")
        if refused := CLOSED.get(name[1:]):
            self.send_response(refused[0])
            self.send_header("X-Error-Code", refused[1])
            self.end_headers()
            return b""
        file = self.server.folder / rest.partition("/")[2]
        error = "RepoNotFound" if name != f"/{REPOSITORY}" else None if file.is_file() else "EntryNotFound"
        body = b"" if error else file.read_bytes()
        self.send_response(404 if error else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        if error:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        return body

    def do_GET(self):
        self.server.fetched += self.path.split("/resolve/")[1:]
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The server, after all of `COMMANDS` have run against it."""
    tmp_path = tmp_path_factory.mktemp("hub")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.fetched = tmp_path / "served", []
    published.write(server.folder / SOFT, TENSORS["soft_waist"])
    # Nothing of the user's Hugging Face set-up, and no proxy, may take part.
    kept = {key: value for key, value in os.environ.items() if not key.startswith("HF_") and "proxy" not in key.lower()}
    environment = kept | {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "home"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    line = [sys.executable, "-c", PROGRAM, *COMMANDS]
    with server:
        result = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        server.shutdown()
    assert result.returncode == 0, result.stderr
    server.results = json.loads(result.stdout.splitlines()[-1])
    return server


def test_a_name_fetches_only_the_two_files_of_one_model(hub):
    status, errors = hub.results[COMMANDS[0]]
    assert not status, errors
    assert [path.partition("/")[2] for path in hub.fetched] == [f"{SOFT}/config.json", f"{SOFT}/model.safetensors"]
    assert_computes(hub.folder.with_name("run0"), TENSORS["soft_waist"])


@pytest.mark.parametrize(("name", "cause"), [("LeCAR-Lab/BFM-One", "neither a folder nor"), (REPOSITORY, "lacks")])
def test_a_name_without_the_model_is_refused(hub, name, cause):
    status, errors = hub.results[name]
    assert status == 2
    assert cause in errors


@pytest.mark.parametrize("name", CLOSED)
def test_a_model_that_needs_a_login_says_how_to_log_in(hub, name):
    status, errors = hub.results[name]
    assert status == 2
    assert CLOSED[name][2] in errors
    assert "hf auth login" in errors
