"""The controls beside the view. They run on the server's thread, and only leave requests for the other two."""

import math
import queue
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

import viser

from rlx_play._commands import Command, Kind, Named, Steering
from rlx_play._player import Player
from rlx_play._robot import Robot

_NONE = "—"
_LISTS: dict[Kind, str] = {"reward": "Task", "goal": "Goal", "track": "Motion"}
_PUSHES = {"Ahead": 0, "Back": 180, "Left": 90, "Right": -90}


class Panel:
    def __init__(self, gui: viser.GuiApi, player: Player, ask: Callable[[Command], None]) -> None:
        self._gui, self._player, self._ask = gui, player, ask
        self.requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        """What the control loop is to do between two steps."""
        self.is_paused = False
        self.status = gui.add_html("")
        self._sliders: list[viser.GuiSliderHandle[float]] = []
        self._lists: dict[Kind, viser.GuiDropdownHandle[str]] = {}
        self._pause = self._button("Pause", "space", self._toggle_pause)
        self._button("Reset", "R", partial(self.requests.put, player.reset))

    def add_steering(self, speed: float, turn: float) -> None:
        # viser has W, A, S, D, Q, E and the arrows for the camera.
        sliders: list[tuple[str, float, float, float, Any, Any, str]] = [
            ("Speed", speed, 0.05, 0.1, "I", "K", "m/s"),
            ("Heading", 180, 5, 15, "U", "O", "degrees to the left of where the robot faces"),
            ("Turn", turn, 0.05, 0.25, "J", "L", "rad/s to the left"),
        ]
        with self._gui.add_folder("Steer"):
            for name, end, step, per_key, more, less, unit in sliders:
                slider = self._gui.add_slider(f"{name} ({more}, {less})", -end, end, step, 0.0, hint=unit)
                slider.on_update(_by_user(self._steer))
                self._key(f"{name} up", more, partial(self._nudge, slider, per_key))
                self._key(f"{name} down", less, partial(self._nudge, slider, -per_key))
                self._sliders.append(slider)
            self._button("Stand still", "X", self._stand_still)
            resets = self._gui.add_checkbox("Reset if fallen", self._player.resets_after_fall)
            resets.on_update(_by_user(lambda: setattr(self._player, "resets_after_fall", resets.value)))

    def add_prompts(self, names: Mapping[str, Sequence[str]]) -> None:
        with self._gui.add_folder("Prompt"):
            for kind, label in _LISTS.items():
                if names[kind]:
                    self._lists[kind] = self._gui.add_dropdown(label, [_NONE, *names[kind]])
                    self._lists[kind].on_update(_by_user(partial(self._pick, kind)))
            if names["reward"]:
                with self._gui.add_form(None) as form:
                    text = self._gui.add_text("Reward", "", hint="Tasks and numbers, with + and *. Enter sends it.")
                form.on_submit(_by_user(lambda: self._ask(Named("reward", text.value))))

    def add_pushes(self, robot: Robot) -> None:
        with self._gui.add_folder("Push"):
            speed = self._gui.add_slider("Strength", 0.1, 3.0, 0.1, 0.5, hint="The m/s that a free robot gains")
            ways = self._gui.add_button_group("Push (P)", list(_PUSHES))

        def push() -> None:
            self.requests.put(partial(robot.push, _PUSHES.get(ways.value, 0), _value(speed)))

        ways.on_click(_by_user(push))
        self._key("Push again", "P", push)

    def mirror(self, command: Command | None) -> None:
        """Clears the controls that do not say what the robot is doing."""
        for kind, choices in self._lists.items():
            name = command.name if isinstance(command, Named) and command.kind == kind else _NONE
            _set(choices, name if name in choices.options else _NONE)
        if not isinstance(command, Steering):
            self._centre_sliders()

    def _button(self, label: str, key: Any, action: Callable[[], None]) -> viser.GuiButtonHandle:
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
        self._ask(Steering(*map(_value, self._sliders)))

    def _nudge(self, slider: viser.GuiSliderHandle[float], change: float) -> None:
        _set(slider, _within(slider, round(slider.value + change, 2)))
        self._steer()

    def _stand_still(self) -> None:
        self._centre_sliders()
        self._steer()

    def _centre_sliders(self) -> None:
        for slider in self._sliders:
            _set(slider, 0.0)

    def _pick(self, kind: Kind) -> None:
        if (name := self._lists[kind].value) != _NONE:
            self._ask(Named(kind, name))


def _by_user(action: Callable[[], None]) -> Callable[[Any], Coroutine[Any, Any, None]]:
    """viser runs coroutines in the order of their events, and functions in any. It also reports our own changes."""

    async def callback(event: Any) -> None:
        if event.client is not None:
            action()

    return callback


def _set(control: Any, value: str | float) -> None:
    """mypy does not see the setter of viser's `value`."""
    control.value = value


def _value(slider: viser.GuiSliderHandle[float]) -> float:
    """The box beside a slider takes any number."""
    return _within(slider, slider.value if math.isfinite(slider.value) else 0.0)


def _within(slider: viser.GuiSliderHandle[float], value: float) -> float:
    return float(min(max(value, slider.min), slider.max)) + 0.0
