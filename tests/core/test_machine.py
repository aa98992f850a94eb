"""Shares of the machine's memory, cores and GPUs."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import rlx
from rlx import _machine
from tests.core.helpers import TOY, write

JOB = "system.slice/slurmstepd.scope/job_7"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (f"0::/{JOB}/step_0", {f"{JOB}/memory.max": "9000", f"{JOB}/step_0/memory.max": "max"}),
        ("0::/", {"memory.max": "9000"}),
        (
            "5:cpu,cpuacct:/\n4:memory:/slurm/job_7",
            {"memory/memory.limit_in_bytes": str(2**63), "memory/slurm/job_7/memory.limit_in_bytes": "9000"},
        ),
        ("4:memory:/docker/not_mounted_here", {"memory/memory.limit_in_bytes": "9000"}),
    ],
    ids=["a job's step", "a container", "a job under version 1", "a container under version 1"],
)
def test_the_memory_limit_is_the_least_of_the_cgroups_above_the_process(membership, files, monkeypatch):
    for name, text in (files | {"other.slice/memory.max": "10"}).items():
        write(f"cgroup/{name}", f"{text}\n")
    monkeypatch.setattr(_machine, "_MEMBERSHIPS", write("membership", f"{membership}\n"))
    monkeypatch.setattr(_machine, "_CGROUPS", Path("cgroup"))
    with pytest.raises(rlx.InputError, match=r"this machine has 9\.0 kB"):
        rlx.run(TOY, ["buffers.replay.capacity=1000"])


def test_only_the_hosts_copy_of_an_agent_on_a_gpu_is_counted(monkeypatch):
    needs = rlx.check(TOY).memory_bytes
    limit = sum(needs.values()) - needs["agent"] // 3
    for device, memory, fits in (("cuda", limit, True), ("cuda", limit - 1, False), ("cpu", limit, False)):
        monkeypatch.setattr("psutil.virtual_memory", lambda memory=memory: SimpleNamespace(total=memory))
        assert any("of memory" in notice for notice in rlx.check(TOY, [f"device={device}"]).notices) != fits


def test_ranks_share_the_cores_unless_a_number_is_given(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: set(range(16)), raising=False)
    monkeypatch.delenv("RLX_CORES", raising=False)
    assert rlx.usable_cores() == 16
    for ranks, cores in ((4, 4), (32, 1)):
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
        assert rlx.usable_cores() == cores
    monkeypatch.setenv("RLX_CORES", "3")
    assert rlx.usable_cores() == 3
    monkeypatch.setenv("RLX_CORES", "0")
    with pytest.raises(rlx.InputError, match="RLX_CORES"):
        rlx.usable_cores()


@pytest.mark.parametrize(
    ("device", "gpus", "message"),
    [
        ("auto", 1, r"1 GPU\(s\) for 2 ranks"),
        ("cuda", 1, r"1 GPU\(s\) for 2 ranks"),
        ("cuda:1", 2, "all 2 ranks on one GPU"),
        ("cuda", 2, None),
        ("cpu", 1, None),
        ("auto", 0, None),
    ],
)
def test_two_ranks_are_refused_one_gpu(device, gpus, message, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda: 0)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 1)
    for name, value in {"WORLD_SIZE": "2", "RANK": "0", "MASTER_ADDR": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    # The check of memory comes after that of the device, and ends the run before it needs the other rank.
    with pytest.raises(rlx.InputError, match=message or "of memory"):
        rlx.run(TOY, [f"device={device}", "buffers.replay.capacity=1e13"], "run")
