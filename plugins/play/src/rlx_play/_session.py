"""Puts the parts together, and runs the control loop in real time."""

import sys
import time
from collections import deque
from contextlib import ExitStack
from typing import Any

import rlx
from rlx_play._address import url
from rlx_play._commands import Named, Steering
from rlx_play._panel import Panel
from rlx_play._player import Player
from rlx_play._policy import Policy, Source
from rlx_play._prompt_worker import PromptWorker
from rlx_play._robot import robot_of
from rlx_play._server import Server
from rlx_play._status import status_html
from rlx_play._steering import steering_limits
from rlx_play._views import ModelView, PictureView

# In seconds. At 50 steps a second, every second one is drawn.
_BETWEEN_FRAMES, _BETWEEN_STATUSES, _LONGEST_CATCH_UP, _IDLE = 0.03, 0.25, 0.1, 0.1
_SWITCH_INTERVAL = 0.0005


class Session:
    def __init__(self, source: Source, run: rlx.Run, host: str, port: int | None) -> None:
        with ExitStack() as stack:
            env: Any = source.make_env(run)
            stack.callback(env.close)
            robot = robot_of(env)
            if robot is None:
                _require_pictures(env, run)
            policy = Policy(source, run)
            names = policy.names
            self.worker = PromptWorker(source, policy, env)
            stack.callback(self.worker.close)
            self.player = Player(env, self.worker.active)

            self.server = Server(host, port, run.folder.name)
            stack.callback(self.server.stop)
            self.address = url(host, self.server.get_port())
            self.view = ModelView(self.server, robot) if robot else PictureView(self.server, env)
            self.panel = Panel(self.server.gui, self.player, self.worker.ask)
            if self.player.can_travel:
                self.panel.add_steering(*steering_limits(env, policy.agent.visited_states()))
                self.worker.ask(Steering())
            elif names.get("reward"):
                self.worker.ask(Named("reward", names["reward"][0]))
            elif names.get("track"):
                self.worker.ask(Named("track", names["track"][0]))
            if any(names.values()):
                self.panel.add_prompts(names)
            if robot:
                self.panel.add_pushes(robot)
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
        player, panel = self.player, self.panel
        # In this order: once the worker is idle, its active are the answer to the last command.
        is_busy, active = self.worker.is_busy, self.worker.active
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
            if not (is_busy or self.worker.is_busy):
                panel.mirror(active.command)
            panel.status.content = status_html(player, self._activity(is_busy), self.worker.message)
        self._turns += 1

    def _is_due(self, seconds: float) -> bool:
        return self._turns % max(1, round(seconds / self.player.period + 0.01)) == 0

    def _activity(self, is_busy: bool) -> str:
        times = self._step_times
        if is_busy:
            return "working out the prompt"
        if len(times) < 2 or times[-1] == times[0]:
            return "paused" if self.panel.is_paused else "starting"
        return f"{(len(times) - 1) / (times[-1] - times[0]):.0f} of {1 / self.player.period:.0f} steps a second"


def _require_pictures(env: rlx.Env, run: rlx.Run) -> None:
    if not isinstance(env, rlx.HasPictures):
        raise rlx.InputError(
            f"{run.folder}: there is nothing to show of the env {run.recipe['env']['type']}, "
            "which has no MuJoCo model and draws no pictures"
        )
    # One that cannot draw here says so now, and not when a page opens.
    env.reset()
    env.picture()
