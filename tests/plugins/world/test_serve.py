import json
import signal
import struct
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import rlx
from rlx_world import CartPoleEnv, Client, Server, World, _wire
from tests.plugins.world.models import random_actions

zmq = pytest.importorskip("zmq")

SETTINGS = {"num_envs": 3, "episode_steps": 9, "threads": 1}


def make_env(seed):
    return CartPoleEnv(CartPoleEnv.Settings(**SETTINGS), rlx.Context(seed=seed or 0))


@pytest.fixture
def server():
    served = Server(make_env, port=0, max_request_bytes=100_000)
    thread = threading.Thread(target=served.run)
    thread.start()
    yield served
    served.stop()
    thread.join()
    served.close()


@pytest.fixture
def connect(server):
    context, sockets = zmq.Context(), []

    def open_socket(kind=zmq.REQ):
        sockets.append(context.socket(kind))
        sockets[-1].rcvtimeo = 20_000
        sockets[-1].connect(server.address)
        return sockets[-1]

    yield open_socket
    context.destroy(linger=0)


def framed(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps({"version": 1} | header).encode()
    return struct.pack("<I", len(text)) + text + data


def step_request(shape, dtype="float32", data=b""):
    return framed({"op": "step", "arrays": [{"name": "action", "dtype": dtype, "shape": shape}]}, data)


def assert_same_trajectory(client, world, seed=None):
    assert_array_equal(client.reset(seed)["state"], world.reset())
    for action in random_actions(world, 20):
        step, outcome = client.step(action), world.step(action)
        assert_array_equal([step.obs["state"], step.next_obs["state"]], [outcome.obs, outcome.next_obs])
        assert_array_equal([step.terminated, step.truncated], [outcome.terminated, outcome.truncated])
        assert_array_equal(step.reward, outcome.reward.astype(np.float32))
        assert_array_equal(step.info["episode_return"], outcome.episode_return)


def test_the_client_gives_the_trajectory_of_the_world_in_process(server):
    assert server.address.startswith("tcp://127.0.0.1:")
    with Client(server.address) as client:
        assert client.spec.observation_space == make_env(0).spec.observation_space
        assert_same_trajectory(client, World("cartpole", **SETTINGS))
        assert_same_trajectory(client, World("cartpole", seed=6, **SETTINGS), seed=6)


def test_a_client_can_be_written_from_the_documented_format_alone(connect):
    socket, world = connect(), World("cartpole", **SETTINGS)
    for request in (framed({"op": "reset"}), step_request([3, 1], data=struct.pack("<3f", 1, 0, -0.5))):
        socket.send(request)
        reply = socket.recv()
    (length,) = struct.unpack_from("<I", reply)
    assert json.loads(reply[4 : 4 + length])["arrays"][0] == {"name": "obs/state", "dtype": "float32", "shape": [3, 4]}
    world.reset()
    assert list(struct.unpack_from("<12f", reply, 4 + length)) == world.step([[1], [0], [-0.5]]).obs.ravel().tolist()


def test_bad_messages_are_answered_and_change_nothing(server, connect):
    socket = connect()
    for frames, cause in [
        ([b""], "4 bytes"),
        ([b"hello there"], "exceeds"),
        ([framed(b"{oops")], "not JSON"),
        ([framed(b"\xff\xfe")], "not JSON"),
        ([framed(b"[" * 50_000)], "not JSON"),
        ([framed(b"[]")], "JSON object"),
        ([framed({"version": 2, "op": "reset"})], '"version": 1'),
        ([framed({"op": "dance"})], "must be describe"),
        ([framed({"op": "reset", "seed": "one"})], '"seed" must'),
        ([framed({"op": "picture", "width": 10**6})], "at most 4096"),
        ([framed({"op": "step"})], 'named "action"'),
        ([step_request([3, 1], data=bytes(11))], "12 bytes of arrays, but 11"),
        ([step_request([2**30, 2**30])], "but 0 follow"),
        ([step_request([0] + [2**30] * 5)], "no array can have"),
        ([step_request([-1])], '"arrays" must'),
        ([step_request([3, 1], "object", bytes(24))], '"arrays" must'),
        ([step_request([3], data=bytes(12))], "shape (3, 1)"),
        ([step_request([3, 1], data=struct.pack("<3f", 0, np.nan, 0))], "finite"),
        ([step_request([3, 1], data=bytes(12))], "reset before"),
        ([framed({"op": "reset"}), b"more"], "one frame"),
    ]:
        socket.send_multipart(frames)
        header, _ = _wire.decode(socket.recv())
        assert cause in header["error"]
        assert header["cause"] == "request"
    with Client(server.address) as client:
        with pytest.raises(rlx.InputError, match="shape"):
            client.step([1])
        with pytest.raises(rlx.InputError, match="the server takes 100000"):
            client.step(np.zeros(20_000))
        assert_same_trajectory(client, World("cartpole", **SETTINGS))


def test_the_server_outlives_oversized_messages_and_vanished_clients(server, connect):
    greedy = connect()
    monitor = greedy.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    greedy.send(bytes(100_001))
    assert monitor.poll(20_000)
    monitor.close()
    connect(zmq.DEALER).send(b"no envelope")
    vanishing = connect()
    vanishing.send(framed({"op": "describe"}))
    vanishing.close(linger=5000)
    with Client(server.address) as client:
        assert_same_trajectory(client, World("cartpole", **SETTINGS))


def test_a_silent_server_is_reported():
    silent = Server(make_env, port=0)
    with pytest.raises(rlx.RunError, match="no answer"):
        Client(silent.address, timeout=0.05)
    with pytest.raises(rlx.InputError, match="cannot listen"):
        Server(make_env, port=int(silent.address.rsplit(":")[-1]))
    silent.close()


def test_pictures_are_served(opengl, server):
    world = World("cartpole", **SETTINGS)
    with Client(server.address) as client:
        assert_array_equal(client.picture(1, 64, 48), world.picture(1, 64, 48))


@given(st.integers(0, 200), st.binary(max_size=3))
def test_a_damaged_message_is_decoded_or_refused(place, damage):
    message = _wire.encode({"op": "step"}, {"action": np.ones((3, 1), ">f4")})
    assert _wire.decode(message)[1]["action"].tolist() == [[1], [1], [1]]
    try:
        header, _ = _wire.decode(message[:place] + damage + message[place + len(damage) :])
    except rlx.InputError:
        return
    assert header["version"] == 1


def test_the_command_serves_a_recipes_env_until_it_is_told_to_stop(tmp_path, walker_file):
    (tmp_path / "goals.py").write_text("def height(model, state, action):\n    return state.qpos[:, 2]\n")
    (tmp_path / "recipe.yaml").write_text("env: {type: mujoco, model: walker.xml, reward: 'goals:height'}\n")
    command = [Path(sys.executable).with_name("rlx"), "serve", "recipe.yaml", "env.num_envs=2", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            world = World(model=walker_file, num_envs=2, reward=lambda model, state, action: state.qpos[:, 2])
            with Client(process.stdout.readline().split()[-1]) as client:
                assert_same_trajectory(client, world)
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
