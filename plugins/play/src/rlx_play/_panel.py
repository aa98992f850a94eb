"""The controls beside the view. They run on the server's thread, and only leave requests for the other two."""

import math
import queue
from collections.abc import Callable, Coroutine
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import viser

from rlx_play._player import Player
from rlx_play._policy import Command, Kind
from rlx_play._robot import Robot
from rlx_play._status import paragraph

_NONE = "—"
_LISTS: dict[Kind, str] = {"reward": "Task", "goal": "Goal", "track": "Motion"}
_PUSHES = {"Ahead": 0, "Back": 180, "Left": 90, "Right": -90}


class Panel:
    def __init__(self, gui: viser.GuiApi, player: Player, robot: Robot | None, ask: Callable[[Command], None]) -> None:
        self._gui, self._player, self._ask = gui, player, ask
        self.requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        """What the control loop is to do between two steps."""
        self.is_paused = False
        self._sliders: list[Any] = []
        self._lists: dict[Kind, Any] = {}
        policy = player.active.policy
        hints = ["Steer with the keys, or click the floor."] * policy.can_travel
        hints += ["Drag to turn the camera, and scroll to zoom."] * bool(robot)
        # A script element in viser's HTML would not run, but the handler of an image that has no source does.
        script = escape(Path(__file__).with_name("_keys.js").read_text("utf-8"))
        once = f"if (!window.hasKeys) {{ window.hasKeys = true; {script} }}"
        gui.add_html(f'{paragraph(" ".join(hints))}<img hidden src="" onerror="{once}">')
        self.status = gui.add_html("")
        self._pause = self._button("Pause", "space", self._toggle_pause)
        self._button("Reset", "R", partial(self.requests.put, player.reset))
        if policy.can_travel:
            self._add_steering()
        if robot:
            self._add_pushes(robot)
        if any(policy.names.values()):
            self._add_prompts(policy.names)
        # Last, so that a message is under the box for rewards and moves no control.
        self.messages = gui.add_html("")

    def mirror(self, command: Command | None) -> None:
        """Clears the controls that do not say what the robot is doing."""
        for kind, choices in self._lists.items():
            choices.value = (
                command.name if command and command.kind == kind and command.name in choices.options else _NONE
            )
        if not command or command.kind != "steer":
            self._centre_sliders()

    def _add_steering(self) -> None:
        (back, _, right), (ahead, _, left) = self._player.active.policy.limits.round(1).tolist()
        # A first step below `least` would leave the robot standing. viser keeps W, A, S, D, Q and E for its camera.
        sliders = [
            ("Speed", back, ahead, 0.05, 0.1, 0.3, "IK", "m/s"),
            ("Heading", -180, 180, 5, 15, 15, "UO", "degrees to the left of where the robot faces"),
            ("Turn", right, left, 0.05, 0.25, 0.5, "JL", "rad/s to the left"),
        ]
        with self._gui.add_folder("Steer"):
            for name, low, high, step, per_key, least, keys, unit in sliders:
                label = f"{name} ({keys[0]}, {keys[1]})"
                slider = self._gui.add_slider(label, min(low, -least), max(high, least), step, 0.0, hint=unit)
                slider.on_update(_by_user(self._steer))
                self._key(f"{name} up", keys[0], partial(self._nudge, slider, per_key, least))
                self._key(f"{name} down", keys[1], partial(self._nudge, slider, -per_key, least))
                self._sliders.append(slider)
            self._button("Stand still", "X", self._stand_still)
            resets = self._gui.add_checkbox("Reset if fallen", True, hint="A robot that can get up is given time to.")
            resets.on_update(_by_user(lambda: setattr(self._player, "resets_after_fall", resets.value)))

    def _add_prompts(self, names: dict[str, list[str]]) -> None:
        with self._gui.add_folder("Prompt"):
            for kind, label in _LISTS.items():
                if names[kind]:
                    self._lists[kind] = self._gui.add_dropdown(label, [_NONE, *names[kind]])
                    self._lists[kind].on_update(_by_user(partial(self._pick, kind)))
            if names["reward"]:
                with self._gui.add_form(None) as form:
                    text = self._gui.add_text("Reward", "", hint="Tasks and numbers, with + and *. Enter sends it.")
                form.on_submit(_by_user(lambda: self._ask(Command("reward", text.value))))

    def _add_pushes(self, robot: Robot) -> None:
        with self._gui.add_folder("Push"):
            speed = self._gui.add_slider("Strength", 0.1, 3.0, 0.1, 0.5, hint="The m/s that a free robot gains")
            ways = self._gui.add_button_group("Push (P)", list(_PUSHES))

        def push() -> None:
            self.requests.put(partial(robot.push, _PUSHES.get(ways.value, 0), _within(speed, speed.value)))

        ways.on_click(_by_user(push))
        self._key("Push again", "P", push)

    def _button(self, label: str, key: str, action: Callable[[], None]) -> viser.GuiButtonHandle:
        button = self._gui.add_button(f"{label} ({key})")
        button.on_click(_by_user(action))
        self._key(label, key, action)
        return button

    def _key(self, label: str, key: Any, action: Callable[[], None]) -> None:
        self._gui.add_command(label, hotkey=key).on_trigger(_by_user(action))

    def _toggle_pause(self) -> None:
        self.is_paused = not self.is_paused
        self._pause.label = "Go on (space)" if self.is_paused else "Pause (space)"

    def _steer(self) -> None:
        self._ask(Command("steer", numbers=tuple(_within(slider, slider.value) for slider in self._sliders)))

    def _nudge(self, slider: Any, change: float, least: float) -> None:
        value = round(slider.value + change, 2)
        if abs(value) < least:
            value = 0 if value * change <= 0 else math.copysign(least, change)
        slider.value = _within(slider, value)
        self._steer()

    def _stand_still(self) -> None:
        self._centre_sliders()
        self._steer()

    def _centre_sliders(self) -> None:
        for slider in self._sliders:
            slider.value = 0.0

    def _pick(self, kind: Kind) -> None:
        if (name := self._lists[kind].value) != _NONE:
            self._ask(Command(kind, name))


def _by_user(action: Callable[[], None]) -> Callable[[Any], Coroutine[Any, Any, None]]:
    """viser runs coroutines in the order of their events, and functions in any. It also reports our own changes."""

    async def callback(event: Any) -> None:
        if event.client is not None:
            action()

    return callback


def _within(slider: viser.GuiSliderHandle[float], value: float) -> float:
    """The box beside a slider takes any number."""
    return float(min(max(value if math.isfinite(value) else 0, slider.min), slider.max)) + 0.0
