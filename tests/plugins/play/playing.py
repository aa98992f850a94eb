"""Small runs, and ways to wait on a session."""

import time

import rlx


def untrained(folder, env, steps=64):
    schedule = {"warmup_steps": 32, "burst_every": 32, "burst_updates": 1}
    networks = {name: {"width": 8} for name in ("forward", "backward", "actor")}
    recipe = {
        "device": "cpu",
        "env": env | {"num_envs": 8},
        "agent": {"type": "fb", "z_dim": 4, "batch_size": 16, **schedule, **networks},
        "buffers": {"replay": {"type": "trajectories", "capacity": 200}},
        "train": {"env_steps": steps, "checkpoint_every": steps},
    }
    return rlx.run(recipe, out=folder / "run").folder


def until(session, condition, seconds=60):
    """Runs the control loop, more slowly than in real time."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still at {session.player.active.command}. {session.worker.error}"
        session.turn()
        time.sleep(0.02)


def settle(session):
    """Waits until the robot has the answer to the last command."""
    until(session, lambda: not session.worker.is_busy and session.player.active is session.worker.active)


def grant(session, command):
    session.worker.ask(command)
    settle(session)


def turns(session, count):
    for _ in range(count):
        session.turn()
