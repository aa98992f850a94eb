import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import joblib
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import rlx
from rlx_humanoid import JOINT_NAMES
from rlx_motions import ReadOptions, plugin
from tests.plugins.motions.samples import (
    NAMES,
    asap_record,
    assert_same_poses,
    read,
    save_rows,
    sway,
    unitree_rows,
)


def motions(*arguments):
    app = typer.Typer()
    plugin.rlx_commands(app)
    return CliRunner().invoke(app, ["motions", *map(str, arguments)], catch_exceptions=False)


def program(*arguments, **environment):
    # Nothing of the user's Hugging Face set-up, and no proxy, may take part.
    kept = {key: value for key, value in os.environ.items() if not key.startswith("HF_") and "proxy" not in key.lower()}
    command = [Path(sys.executable).with_name("rlx"), "motions", *arguments]
    return subprocess.run(command, env=kept | environment, capture_output=True, text=True, timeout=120, check=False)


def test_info_gives_the_figures_of_the_file_as_read(tmp_path):
    # Pitched by 60 degrees in one frame of three.
    rows = np.zeros((3, 36))
    rows[:, 2], rows[:, 6], rows[:, 10] = [0.7, 0.8, 0.6], 1, [0.1, 0.2, 0.6]
    rows[2, 3:7] = 0, 0.5, 0, 0.75**0.5
    np.savetxt(tmp_path / "bow.csv", rows, delimiter=",", header=",".join(NAMES), comments="")
    result = motions("info", tmp_path / "bow.csv", "--json", "--fps", "30")
    assert json.loads(result.stdout) == [
        {
            "name": "bow",
            "frames": 3,
            "fps": 30,
            "seconds": pytest.approx(2 / 30),
            "mean_root_height": pytest.approx(0.7),
            "mean_upright": pytest.approx(2.5 / 3),
            "mean_joint_angles": pytest.approx([0, 0, 0, 0.3] + [0] * 25),
        }
    ]
    assert "rotation jumps by 1.05 rad" in result.stderr


def test_info_shows_names_as_text(tmp_path):
    joblib.dump({"[bold]x\x1b[2J": asap_record(sway())}, tmp_path / "a.pkl")
    assert "[bold]x?[2J" in motions("info", tmp_path).stdout


def test_info_shows_the_starter_library():
    assert len(json.loads(motions("info", "starter", "--json").stdout)) > 10


@pytest.mark.parametrize("name", sorted(ReadOptions.model_fields.keys() - {"files"}))
@pytest.mark.parametrize("command", [["info", "x"], ["convert", "x", "y"]])
def test_every_setting_is_a_checked_flag(command, name):
    flag = "--" + name.replace("_", "-")
    with pytest.raises(rlx.InputError, match=f"^{flag} is "):
        motions(*command, flag, "0")


def test_a_bad_file_ends_the_program_with_one_message(tmp_path):
    (tmp_path / "[red]a.csv").touch()
    result = program("info", tmp_path, "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert "[red]a.csv: is empty." in result.stderr
    assert "Traceback" not in result.stderr


def test_convert_writes_the_documented_format_and_replaces_nothing_unasked(tmp_path):
    qpos, out = sway(), tmp_path / "out.npz"
    source = save_rows(tmp_path / "a.csv", unitree_rows(qpos))
    motions("convert", source, out, "--fps", 60)
    with np.load(out, allow_pickle=False) as file:
        assert set(file) == {"rlx_motion_format", "fps", "qpos", "joint_names"}
        assert (file["rlx_motion_format"], file["fps"], tuple(file["joint_names"])) == (1, 60, JOINT_NAMES)
        assert_same_poses(file["qpos"], qpos)
    with pytest.raises(rlx.InputError, match="--overwrite"):
        motions("convert", source, out, "--fps", 50)
    assert read(out).fps == 60
    motions("convert", source, out, "--fps", 50, "--overwrite")
    assert read(out).fps == 50
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.csv", "out.npz"]


def test_convert_keeps_every_clip_inside_the_folder(tmp_path):
    joblib.dump({name: asap_record(sway(5)) for name in ("../../up", "..", "Walk", "walk")}, tmp_path / "all.pkl")
    motions("convert", tmp_path / "all.pkl", tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == ["Walk.npz", "_..npz", "up.npz", "walk_2.npz"]
    with pytest.raises(rlx.InputError, match="Give a folder"):
        motions("convert", tmp_path / "all.pkl", tmp_path / "one.npz")


def test_a_robot_without_legs_is_shown_and_converted_with_its_uneven_times(tmp_path):
    (tmp_path / "take.csv").write_text("time,elbow,shoulder\n2,1,0\n2.1,0.5,0.3\n2.5,0,0.6\n")
    arm = ("--model", Path(__file__).parents[3] / "examples/arm/arm.xml", "--env", "mujoco")
    motions("convert", tmp_path / "take.csv", tmp_path / "out.npz", *arm)
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["time"], [0, 0.1, 0.5])
    (summary,) = json.loads(motions("info", tmp_path / "out.npz", "--json", *arm).stdout)
    assert summary == {"name": "out", "frames": 3, "fps": 4, "seconds": 0.5, "mean_joint_angles": [0.3, 0.5]}
    assert motions("info", tmp_path / "out.npz", *arm).stdout.split()[4:] == ["out", "3", "4", "0.5"]


REPOSITORY, COMMIT = "lvhaidong/LAFAN1_Retargeting_Dataset", "a" * 40


class Hub(BaseHTTPRequestHandler):
    """As much of Hugging Face as the client needs in order to list and download a data set."""

    def do_HEAD(self):
        path, files = urlsplit(self.path).path, self.server.files
        if self.server.refusal and "/resolve/" in path:
            self.send_response(self.server.refusal[0])
            self.send_header("X-Error-Code", self.server.refusal[1])
            self.end_headers()
            return b""
        if path == f"/api/datasets/{REPOSITORY}":
            listing = {"id": REPOSITORY, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            body = json.dumps(listing).encode()
        else:
            body = files.get(path.removeprefix(f"/datasets/{REPOSITORY}/resolve/{COMMIT}/"))
        self.send_response(404 if body is None else 200)
        if REPOSITORY not in path:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", f'"{hashlib.sha1(body or b"").hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.refusal = None
    clip = save_rows(tmp_path / "clip", unitree_rows(sway())).read_bytes()
    server.files = {"g1/run1_subject2.csv": clip, "g1/walk1_subject1.csv": clip, "h1/run1_subject2.csv": b"h1"}
    environment = {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "home"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    server.fetch = lambda *flags: program("fetch", "lafan1", "--out", tmp_path / "out", *flags, **environment)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_fetch_shows_the_licence_takes_only_the_g1_and_goes_on_after_a_failure(hub, tmp_path):
    clip, folder = hub.files["g1/walk1_subject1.csv"], tmp_path / "out" / "g1"
    hub.files["g1/walk1_subject1.csv"] = None
    failed = hub.fetch()
    assert failed.returncode == 1
    assert "Could not download" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert os.listdir(folder) == ["run1_subject2.csv"]

    hub.files |= {"g1/walk1_subject1.csv": clip, "g1/run1_subject2.csv": None}
    result = hub.fetch()
    assert (result.returncode, result.stdout.strip()) == (0, str(folder))
    assert "CC BY-NC-ND 4.0" in result.stderr
    assert "non-commercial" in result.stderr
    assert [file.read_bytes() for file in folder.iterdir()] == [clip, clip]
    assert not (tmp_path / "out" / "h1").exists()


@pytest.mark.parametrize("refusal", [None, (403, "")], ids=str)
def test_fetch_of_a_set_that_is_gone_or_closed_says_what_to_do(hub, refusal):
    hub.refusal, repository = refusal, REPOSITORY if refusal else "nobody/nothing"
    result = hub.fetch("--repository", repository)
    assert result.returncode == 2
    assert re.search(f"{repository} .*gone, private or gated.*--repository.*hf auth login", result.stderr, re.S)


def test_fetch_names_the_known_sets(tmp_path):
    with pytest.raises(rlx.InputError, match="There is: lafan1"):
        motions("fetch", "lafan2", "--out", tmp_path)
