"""Puts the parts together, and runs the control loop in real time."""

import sys
import time
from collections import deque
from contextlib import ExitStack
from typing import Any

import rlx
from rlx_play._panel import Panel
from rlx_play._player import Player
from rlx_play._policy import Command, Source
from rlx_play._robot import robot_of
from rlx_play._server import Server
from rlx_play._status import paragraph, status_html
from rlx_play._views import ModelView, PictureView
from rlx_play._worker import PromptWorker
from rlx_protocols import HasLinks, HasPictures

# In seconds. At 50 steps a second, every second one is drawn.
_BETWEEN_FRAMES, _BETWEEN_STATUSES, _LONGEST_CATCH_UP, _IDLE = 0.03, 0.25, 0.1, 0.1
_SWITCH_INTERVAL = 0.0005


class Session:
    """The page of `rlx play` and the robot behind it. `run` plays in real time, and `close` stops the server."""

    def __init__(self, source: Source, run: rlx.Run, host: str, port: int | None) -> None:
        with ExitStack() as stack:
            env: Any = source.make_env(run)
            stack.callback(env.close)
            self.robot = robot = robot_of(env)
            if robot is None and not isinstance(env, HasPictures):
                raise rlx.InputError(
                    f"{run.folder}: there is nothing to show of the env {run.recipe['env']['type']}, "
                    "which has no MuJoCo model and draws no pictures"
                )
            self.worker = worker = PromptWorker(source, run, env)
            stack.callback(worker.close)
            self.player, policy = Player(env, worker.active), worker.active.policy
            self.server = Server(host, port, run.folder.name)
            stack.callback(self.server.stop)
            self.address = f"http://{f'[{host}]' if ':' in host else host}:{self.server.get_port()}"
            self.view = ModelView(self.server, robot) if robot else PictureView(self.server, env)
            self.panel = Panel(self.server.gui, self.player, robot, worker.ask)
            if isinstance(self.view, ModelView) and policy.can_travel and isinstance(env, HasLinks):
                self.view.on_floor_click(lambda place: worker.ask(Command("go-to", numbers=place)))
            if policy.can_travel:
                worker.ask(Command("steer"))
            elif policy.names.get("reward"):
                worker.ask(Command("reward", policy.names["reward"][0]))
            elif policy.names.get("track"):
                worker.ask(Command("track", policy.names["track"][0]))
            self.close = stack.pop_all().close
        self._turns = 0
        self._step_times: deque[float] = deque(maxlen=100)

    def run(self) -> None:
        """Until it is interrupted. While no page is open the robot waits, and leaves the CPU to training."""
        # Each step lets go of Python's lock many times, and by default would wait 5 ms for the worker each time.
        sys.setswitchinterval(_SWITCH_INTERVAL)
        due = time.monotonic()
        while True:
            if self.server.get_clients():
                self.turn()
                due = max(due + self.player.period, time.monotonic() - _LONGEST_CATCH_UP)
            else:
                self._step_times.clear()
                due = time.monotonic() + _IDLE
            time.sleep(max(due - time.monotonic(), 0))

    def turn(self) -> None:
        """The work of one control period."""
        player, panel, worker = self.player, self.panel, self.worker
        # Read in this order, the prompt of an idle worker is the answer to the last command.
        is_busy, active = worker.is_busy, worker.active
        if active is not player.active:
            player.follow(active)
        while not panel.requests.empty():
            panel.requests.get()()
        if panel.is_paused:
            self._step_times.clear()
        else:
            player.step()
            self._step_times.append(time.monotonic())
        if self._is_due(_BETWEEN_FRAMES):
            self.view.draw(player)
        if self._is_due(_BETWEEN_STATUSES):
            if not (is_busy or worker.is_busy):
                panel.mirror(active.command)
            panel.status.content = status_html(player, "working out the prompt" if is_busy else self._pace())
            panel.messages.content = paragraph(worker.error or worker.note, is_error=bool(worker.error))
        self._turns += 1

    def _is_due(self, seconds: float) -> bool:
        return self._turns % max(1, round(seconds / self.player.period + 0.01)) == 0

    def _pace(self) -> str:
        times = self._step_times
        if len(times) < 2 or times[-1] == times[0]:
            return "paused" if self.panel.is_paused else "starting"
        return f"{(len(times) - 1) / (times[-1] - times[0]):.0f} of {1 / self.player.period:.0f} steps a second"
