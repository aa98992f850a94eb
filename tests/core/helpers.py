"""What the tests of the core share."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import rlx
from rlx._cli import main

ROOT = Path(__file__).resolve().parents[2]
TOY = Path(__file__).with_name("toy.yaml")
OFFLINE = ["buffers.replay.type=fixed", "train.env_steps=null", "train.updates=120"]


def install(monkeypatch, folder, name, module, requires=None):
    """Makes a plugin visible as pip would: through a distribution's metadata."""
    metadata = folder / f"site-{name}" / f"{name}-1.0.dist-info"
    metadata.mkdir(parents=True)
    requirement = f"Requires-Dist: {requires}\n" if requires else ""
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requirement}")
    (metadata / "entry_points.txt").write_text(f"[rlx]\n{name} = {module}\n")
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.setenv("PYTHONPATH", f"{metadata.parent}{os.pathsep}{ROOT}", prepend=os.pathsep)
    return metadata.parent


def command(capsys, *arguments):
    """Runs the `rlx` program in this process."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    output = capsys.readouterr()
    return SimpleNamespace(status=stopped.value.code, out=output.out, err=output.err)


def refusal(recipe=TOY, *overrides):
    with pytest.raises(rlx.InputError) as refused:
        rlx.check(recipe, overrides)
    return str(refused.value)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def checkpoints(folder):
    return sorted(Path(folder, "checkpoints").glob("*-step-*[0-9]"))


def saved_parts(folder):
    """The bytes of every component in the last checkpoint. The loop's own file is left out, as it has the time."""
    files = checkpoints(folder)[-1].glob("*.safetensors")
    return {file.name: file.read_bytes() for file in files if not file.name.startswith("loop.")}


def results(folder):
    """Every logged metric that does not depend on the clock."""
    rows = rlx.load(folder).history()
    return [{name: value for name, value in row.items() if not name.startswith("speed/")} for row in rows]


def two_ranks(*arguments, status=0):
    """Runs Python under torchrun, on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, *launcher, *map(str, arguments)], capture_output=True, text=True, env=environment, timeout=600
    )
    assert done.returncode == status, done.stderr
    return done
