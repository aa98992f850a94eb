import bz2
import copyreg
import gzip
import io
import lzma
import os
import pickle
import tracemalloc
import zipfile
from collections import OrderedDict

import joblib
import numpy as np
import pytest

from rlx_humanoid import JOINT_NAMES, read_motions
from rlx_motions import limits
from tests.plugins.motions.samples import (
    amp_arrays,
    asap_record,
    assert_same_poses,
    gmr_record,
    read,
    refusal,
    save_npz,
    save_rows,
    sway,
    unitree_rows,
)


def odd_record():
    """Each kind of array that NumPy pickles in another way, among other plain data."""
    record = gmr_record(sway())
    return record | {
        "fps": np.float32(30),
        "root_pos": np.asfortranarray(record["root_pos"]),
        "root_rot": record["root_rot"].astype(">f8"),
        "dof_pos": tuple(record["dof_pos"][:, ::-1]),
        "dof_names": np.array(JOINT_NAMES[::-1]),
        "local_body_pos": np.ascontiguousarray(record["local_body_pos"].transpose(2, 0, 1)).transpose(1, 2, 0),
        "link_body_list": np.array([np.str_(name) for name in record["link_body_list"]], dtype=object),
        7: OrderedDict(a=[np.zeros((0, 3)), np.array(2), np.bool_(True), None, 2**70, b"\xff", b"", "é"]),
    }


@pytest.mark.parametrize("protocol", [*range(6), "joblib"])
def test_every_pickle_protocol_gives_the_same_motions(tmp_path, protocol):
    records, path = dict.fromkeys("ab", odd_record()), tmp_path / "a.pkl"
    joblib.dump(records, path) if protocol == "joblib" else path.write_bytes(pickle.dumps(records, protocol))
    first, second = read_motions(path)
    for motion in (first, second):
        assert (motion.fps, motion.notices) == (30, ())
        assert_same_poses(motion.qpos, sway())


@pytest.mark.parametrize("protocol", [0, 1, 2])
def test_pickles_from_numpy_1(tmp_path, protocol):
    data = pickle.dumps(gmr_record(sway()), protocol)
    assert b"numpy._core" in data
    (tmp_path / "old.pkl").write_bytes(data.replace(b"numpy._core", b"numpy.core"))
    assert_same_poses(read(tmp_path / "old.pkl").qpos, sway())


@pytest.mark.parametrize("method", ["zlib", "gzip", "bz2", "xz", "lzma"])
def test_compressed_joblib_files(tmp_path, method):
    joblib.dump({"a": asap_record(sway())}, tmp_path / "a.pkl", compress=(method, 1))
    assert_same_poses(read(tmp_path / "a.pkl").qpos, sway())


def test_object_arrays_of_plain_data_are_read(tmp_path):
    arrays = amp_arrays(sway())
    save_npz(tmp_path / "names.npz", **arrays | {"dof_names": np.array(arrays["dof_names"], dtype=object)})
    np.save(tmp_path / "dict.npy", arrays)
    save_npz(tmp_path / "dict.npz", arr_0=arrays)
    for file in tmp_path.iterdir():
        assert_same_poses(read(file).qpos, sway())


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("carrier", ["pickle", "protocol 0", "joblib", "joblib objects", "npz", "instance"])
def test_code_in_a_file_is_refused_and_not_run(tmp_path, carrier):
    marker, path = tmp_path / "ran", tmp_path / "clip"
    payload = MakesFolder(marker)
    if carrier == "npz":
        save_npz(path, **amp_arrays(sway()) | {"dof_names": np.array([payload])})
    elif carrier.startswith("joblib"):
        joblib.dump({"a": payload if carrier == "joblib" else np.array([payload])}, path, compress=1)
    elif carrier == "instance":
        path.write_bytes(b"\x80\x02(V" + str(marker).encode() + b"\nios\nmkdir\n.")
    else:
        path.write_bytes(pickle.dumps(gmr_record(sway()) | {"extra": payload}, 0 if carrier == "protocol 0" else 4))
    assert "mkdir'. rlx reads only plain data" in refusal(path)
    assert not marker.exists()


def test_an_extension_code_does_not_reach_a_function_that_another_pickle_has_loaded(tmp_path):
    marker, path = tmp_path / "ran", tmp_path / "clip"
    copyreg.add_extension(os.mkdir.__module__, "mkdir", 200)
    try:
        assert pickle.loads(pickle.dumps(os.mkdir, 2)) is os.mkdir
        path.write_bytes(pickle.dumps(MakesFolder(marker), 2))
        assert "damaged" in refusal(path)
    finally:
        copyreg.remove_extension(os.mkdir.__module__, "mkdir", 200)
    assert not marker.exists()


def test_the_pickles_in_an_npz_file_share_one_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PICKLE_STEPS", 1000)
    arrays, notes = amp_arrays(sway()), np.array([None] * 600)
    arrays["dof_names"] = np.array(arrays["dof_names"], dtype=object)
    save_npz(tmp_path / "a.npz", first=notes, **arrays)
    assert_same_poses(read(tmp_path / "a.npz").qpos, sway())
    save_npz(tmp_path / "a.npz", first=notes, second=notes, **arrays)
    assert "more than 1,000 instructions" in refusal(tmp_path / "a.npz")


def sparse(start, size):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def zipped(members, method=zipfile.ZIP_DEFLATED):
    def write(path):
        with zipfile.ZipFile(path, "w", method) as archive:
            for name, content in members().items():
                archive.writestr(name, content)

    return write


def boastful_array():
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**10, 36)})
    return {"qpos.npy": stream.getvalue() + bytes(288)}


def raw(make):
    return lambda path: path.write_bytes(make())


PAST_LIMITS = {
    "large file": (sparse(b"\x80\x04", limits.FILE_BYTES + 1), "the limit for a motion file"),
    "large text": (sparse(b"0.1," * 500, limits.TEXT_BYTES + 1), "the limit for a text file"),
    "long line": (raw(lambda: b"0.1," * 10**6), "line 1 is longer than"),
    "many lines": (raw(lambda: b"\n" * 10**7), "the limit for one clip"),
    "prose": (raw(lambda: b"words\n" * 10**5), "first 1,000 lines"),
    "gzip": (raw(lambda: gzip.compress(bytes(2**26), 6)), "unpacks to more than 32 MiB"),
    "bz2": (raw(lambda: bz2.compress(bytes(2**25 + 1))), "unpacks to more than 32 MiB"),
    "xz": (raw(lambda: lzma.compress(bytes(2**25 + 1), preset=0)), "unpacks to more than 32 MiB"),
    "npz": (zipped(lambda: {"qpos.npy": bytes(2**26)}), "unpacks to more than 32 MiB"),
    "members": (zipped(lambda: {f"{n}.npy": b"" for n in range(1001)}), "1,000 members"),
    "claimed shape": (zipped(boastful_array), "cut-off NumPy array"),
    "claimed bytes": (raw(lambda: b"\x80\x05\x96" + (2**40).to_bytes(8, "little")), "cut-off pickle"),
    "far memo": (raw(lambda: b"\x80\x04}r\xff\xff\xff\x7f."), "no layout"),
    "deep key": (raw(lambda: b"\x80\x04})" + b"\x85" * 20_000 + b"Ns."), "damaged"),
    "long arguments": (
        raw(lambda: b"\x80\x03cnumpy.core.multiarray\n_reconstruct\nB\0\0\0\x01" + bytes(2**24) + b"R."),
        "not a dict",
    ),
    "repeated rows": (raw(lambda: pickle.dumps({"qpos": [[[0.0] * 1000] * 1000] * 1000})), "the limit"),
    "repeated clips": (
        raw(lambda: pickle.dumps(dict.fromkeys(range(6000), {"qpos": np.zeros((1000, 36))}))),  # noqa: RUF024
        "repeated arrays, the limit",
    ),
    "many frames": (lambda path: save_npz(path, qpos=np.zeros((500_001, 36), "i1")), "the limit for one clip"),
}


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path, case):
    write, cause = PAST_LIMITS[case]
    write(tmp_path / "clip")
    tracemalloc.start()
    try:
        message = refusal(tmp_path / "clip")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cause in message
    assert peak < 100 * limits.MIB


@pytest.mark.parametrize("limit", ["CLIP_FRAMES", "TOTAL_FRAMES", "FOLDER_ENTRIES", "PICKLE_STEPS"])
def test_the_counted_limits_hold(tmp_path, monkeypatch, limit):
    save_rows(tmp_path / "a.csv", unitree_rows(sway()))
    joblib.dump(asap_record(sway()), tmp_path / "b.pkl")
    monkeypatch.setattr(limits, limit, 2)
    assert "more than 2 " in refusal(tmp_path)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    assert "not a regular file" in refusal(tmp_path)
