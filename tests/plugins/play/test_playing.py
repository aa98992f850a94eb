"""Everything but the browser."""

import http.client
import shutil
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import rlx
from rlx._cli import main
from rlx_play import Command, Session, Source
from tests.integration import tiny
from tests.plugins.play.playing import grant, turns, until, untrained

TEAM = Path(__file__).parents[2] / "integration/released/0.1.0/defmarl"


def command(*arguments):
    try:
        return main(["play", *map(str, arguments)]) or 0
    except SystemExit as stop:
        return stop.code or 0


def test_the_command_listens_on_loopback_alone_and_stops_cleanly(monkeypatch, capsys):
    def listening():
        return {each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN}

    def look_and_stop(session):
        added.extend(listening() - before)
        signal.raise_signal(signal.SIGTERM)

    before, added, handler = listening(), [], signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(Session, "run", look_and_stop)
    try:
        assert command(TEAM, "--port", 0) == 0
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert [address.ip for address in added] == ["127.0.0.1"]
    assert capsys.readouterr().out == f"Open http://127.0.0.1:{added[0].port} in a browser. Ctrl-C stops.\n"
    assert listening() == before


def test_mistakes_in_the_command_get_one_message(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments, complaint in [
            ((TEAM, "--port", port), f"--port {port}: Address already in use"),
            ((TEAM, "--host", ""), "--host is empty"),
            ((TEAM, "--motions", "starter"), "takes no prompts"),
            ((tmp_path / "absent",), "absent"),
        ]:
            assert command(*arguments) == 2
            assert complaint in capsys.readouterr().err


def status(session):
    """What the panel says once it is next written. The robot does not move meanwhile."""
    was_paused, session.panel.is_paused = session.panel.is_paused, True
    turns(session, round(0.25 / session.player.period) + 1)
    session.panel.is_paused = was_paused
    return session.panel.status.content


def lay_down(session):
    session.player.reset()
    session.robot.qpos[2:7] = 0.15, *np.sqrt([0.5, 0, 0.5, 0])


def test_steering_is_a_velocity_in_the_robots_frame(g1_run, play):
    session = play(g1_run)
    grant(session, Command("steer", numbers=(0.5, 90, -1)))
    assert session.player.active.prompt.name == "velocity=0,0.5,-1"


def test_a_reward_shows_its_return_and_a_goal_its_distance(g1_run, play):
    session = play(g1_run)
    player, robot, session.panel.is_paused = session.player, session.robot, True
    grant(session, Command("reward", "move-ego-0-0"))
    player.reset()
    states = [player.step() or np.concatenate([robot.qpos, robot.qvel]) for _ in range(5)]
    total = player.env.rewards(["move-ego-0-0"], np.array(states)).sum()
    assert total > 0
    assert player.total == pytest.approx(total, rel=1e-4)
    assert f"Return</span>{player.total:.4g}" in status(session)
    grant(session, Command("goal", player.active.policy.names["goal"][0]))
    player.step()
    distance = np.linalg.norm(robot.qpos[7:] - player.reference[7:36])
    assert f"Distance</span>{distance:.2f}, mean {distance:.2f}" in status(session)


def test_a_notice_is_no_error_and_goes_with_the_next_command(g1_run, play, capsys):
    session = play(g1_run)
    grant(session, Command("reward", "move-ego-0-30"))
    status(session)
    assert "move-ego-0-30 is out of reach" in session.panel.messages.content
    assert "alert" not in session.panel.messages.content
    assert "out of reach" not in capsys.readouterr().err
    grant(session, Command("track", "gait_forward_0.7"))
    assert session.worker.note == ""


def test_a_wrong_command_leaves_the_robot_going_and_runs_no_code(g1_run, play, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("def reward(physics):\n    return physics[:, 2]\n")
    monkeypatch.syspath_prepend(tmp_path)
    session = play(g1_run)
    active = session.player.active
    assert active.command == Command("steer")
    for command, complaint in [
        (Command("reward", "move-ego-0-0 *"), "expected a task or a number"),
        (Command("reward", ""), "expected a task or a number"),
        (Command("reward", "planted:reward"), "imports no code"),
        (Command("reward", "1 + " * 200), "500 characters"),
        (Command("track", str(next((g1_run.parent / "motions").iterdir()))), "there is no motion"),
    ]:
        grant(session, command)
        assert complaint in session.worker.error
        assert session.player.active is active
    assert "planted" not in sys.modules
    grant(session, Command("reward", "0.5 * move-ego-0-0 + crouch-0.5"))
    assert session.player.active.prompt.name == "0.5 * move-ego-0-0 + crouch-0.5"
    assert "there is no motion" not in session.worker.error


def test_a_motion_starts_on_its_first_frame_has_a_ghost_and_repeats(g1_run, play):
    session = play(g1_run)
    player, ghost, robot = session.player, session.view.ghost, session.robot
    assert not ghost.visible
    session.panel.is_paused = True
    grant(session, Command("track", "gait_forward_0.7"))
    assert session.worker.error == ""
    frames = player.active.prompt.reference
    np.testing.assert_allclose(robot.qpos[2:], frames[0, 2:36], atol=1e-5)
    session.panel.is_paused = player.resets_after_fall = False
    turns(session, 40)
    session.view.draw(player)
    assert ghost.visible
    np.testing.assert_allclose(session.view.ghost_links[robot.root].wxyz, frames[40, 3:7], atol=1e-5)
    turns(session, len(frames) - 41)
    assert player.steps == 0
    grant(session, Command("steer"))
    session.view.draw(player)
    assert not ghost.visible


def test_the_ghost_of_a_goal_stands_where_the_robot_is(g1_run, play):
    session = play(g1_run)
    env = session.player.env
    goal, elsewhere = env.task_starts()[0, :36], env.task_starts()
    goal[2], goal[7:] = 0.5, 0.3
    elsewhere[:, :2], elsewhere[:, 3:7] = (4, 5), np.sqrt([0.5, 0, 0, 0.5])
    env.start_from(elsewhere)
    np.testing.assert_allclose(session.robot.brought_here(goal), [4, 5, 0.5, *elsewhere[0, 3:7], *goal[7:]], atol=1e-6)


def test_a_push_is_in_the_robots_own_frame_and_moves_it(g1_run, play):
    session = play(g1_run)
    env, robot = session.player.env, session.robot
    facing_y = env.task_starts()
    facing_y[:, 3:7] = np.sqrt([0.5, 0, 0, 0.5])
    env.start_from(facing_y)
    robot.push(90, 2.0)
    np.testing.assert_allclose(robot.qvel, [-2.0, *np.zeros(34)], atol=1e-6)
    turns(session, 5)
    assert robot.qpos[0] < -0.1


@pytest.mark.parametrize(
    ("command", "resets", "may_get_up", "steps", "falls"),
    [
        (Command("steer"), True, False, 10, 1),
        (Command("track", "gait_forward_0.7"), True, False, 10, 1),
        (Command("steer"), False, False, 110, 1),
        (Command("steer"), True, True, 110, 1),
        (Command("reward", "crouch-0.1 + move-ego-0-0"), True, False, 110, 0),
    ],
)
def test_a_fallen_robot_is_reset_unless_it_may_get_up_or_should_be_low(
    g1_run, play, command, resets, may_get_up, steps, falls
):
    session = play(g1_run)
    player = session.player
    grant(session, command)
    lay_down(session)
    player.resets_after_fall, player.active.policy.may_get_up, player.falls = resets, may_get_up, 0
    for _ in range(110):
        player.step()
    assert player.steps == steps
    assert f"Falls</span>{falls}" in status(session)


@pytest.mark.parametrize(("lying", "may_get_up"), [(0, False), (20, True)])
def test_the_sliders_and_the_patience_follow_what_training_saw(g1_run, lying, may_get_up):
    source = Source(str(g1_run))
    run = source.open()
    with closing(run.make_env(0, num_envs=101 + lying)) as env:
        states = env.task_starts()
    states[:101, 36], states[101:, 36], states[101:, 2] = np.linspace(-0.6, 1.4, 101), -3, 0.1
    run.agent.visited_states = lambda: states
    with closing(Session(source, run, "127.0.0.1", 0)) as session:
        assert session.player.active.policy.limits[:, 0] == pytest.approx([-0.58, 1.38])
        assert session.player.active.policy.may_get_up == may_get_up


def test_new_checkpoints_are_followed_with_the_same_command_unless_one_was_named(tmp_path, play):
    folder = untrained(tmp_path, {"type": "pendulum"})
    first = rlx.load(folder).checkpoint
    following, fixed = play(folder), play(first)
    before = following.player.active
    # Trained elsewhere and moved in, as a checkpoint appears by one rename.
    later = rlx.resume(shutil.copytree(folder, tmp_path / "copy"), ["train.env_steps=96"]).checkpoint
    later = later.rename(first.with_name(later.name))
    until(following, lambda: following.player.active.policy.checkpoint == later)
    assert following.player.active.command == before.command
    assert following.player.active.prompt.weights_hash != before.prompt.weights_hash
    assert later.name in status(following)
    assert not fixed.worker.active.policy.is_followed
    assert fixed.worker.active.policy.checkpoint == first


@pytest.mark.parametrize("env", [{"type": "cartpole"}, {"type": "maze"}, {"type": "gymnasium", "id": "Hopper-v5"}])
def test_other_mujoco_envs_play(env, tmp_path, play, capsys):
    session = play(folder := untrained(tmp_path, env, steps=8))
    # A run suggests the command if its env draws pictures.
    assert (f"rlx play {folder} " in capsys.readouterr().out) == (env["type"] != "gymnasium")
    robot = session.robot
    assert robot.roams == (env["type"] == "gymnasium")
    session.player.reset()
    before = robot.qpos.copy()
    robot.push(0, 2.0)
    turns(session, 2)
    assert robot.qpos[0] > before[0] + 0.005


def test_a_team_of_cheetahs_is_a_model_and_counts_who_stayed_safe(tmp_path, play):
    recipe = tiny.defmarl() | {"env": {"type": "safe_cheetah", "num_envs": 4, "episode_steps": 8}, "evaluators": {}}
    session = play(rlx.run(recipe, ["train.env_steps=4"], tmp_path / "run").folder)
    session.turn()
    assert "2 of 2" in status(session)
    session.robot.qpos[0] += 20
    session.turn()
    assert "0 of 2" in status(session)
    turns(session, 6)
    assert "2 of 2, last episode 0" in status(session)


def test_an_env_with_nothing_to_show_is_refused(tmp_path, play):
    with pytest.raises(rlx.InputError, match="nothing to show of the env gymnasium"):
        play(untrained(tmp_path, {"type": "gymnasium", "id": "Pendulum-v1"}, steps=8))


def test_only_the_servers_own_page_may_open_a_websocket(play):
    port = play(TEAM).server.get_port()
    for host, origin, answer in [
        ("localhost:{}", "http://localhost:{}", 101),
        ("127.0.0.1:{}", None, 101),
        ("127.0.0.1:{}", "https://example.com", 403),
        ("127.0.0.1:{}", "http://127.0.0.1:1", 403),
        ("example.com:{}", "http://example.com:{}", 403),
    ]:
        headers = {"Host": host, "Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
        headers |= {"Sec-WebSocket-Key": "A" * 22 + "=="} | ({"Origin": origin} if origin else {})
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request("GET", "/", headers={key: value.format(port) for key, value in headers.items()})
            assert connection.getresponse().status == answer
