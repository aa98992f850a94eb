"""The check as a whole: its notices, its trials and its video."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from PIL import Image, ImageDraw
from rich.console import Console
from rich.progress import track

import rlx
from rlx_export._checks import output_file
from rlx_export._sim2sim.conditions import Conditions
from rlx_export._sim2sim.folder import Prompt, load_prompts, read_config, read_policy
from rlx_export._sim2sim.report import prompt_figures, trial_figures
from rlx_export._sim2sim.scene import build_scene, scene_file, state_columns
from rlx_export._sim2sim.trials import Trial, run_trial
from rlx_export.controller import Sensors
from rlx_prompts import mp4
from rlx_protocols import video_tools
from rlx_world import Camera, Simulator

_STEPS_PER_FRAME = 2


class Sim2Sim:
    """What `rlx sim2sim` does. `conditions` are its options, such as `seconds=5` or `runtime="bfm-zero"`."""

    def __init__(
        self, folder: str | os.PathLike[str], model: str | os.PathLike[str] | None = None, **conditions: Any
    ) -> None:
        self._folder = Path(folder).expanduser()
        self._config = config = read_config(self._folder)
        self._conditions = Conditions.checked({"payload": config.payload, "terrain": config.terrain} | conditions, "--")
        if self._conditions.runtime == "bfm-zero":
            # Its history begins with the present reading, and it runs the policy at every step.
            config.action_repeat = 1
            for part in config.actor_parts:
                part.delay = max(0, part.delay - 1)
        self._controller = read_policy(self._folder, config)
        self._file = self._folder / "model.xml" if model is None else scene_file(Path(model).expanduser())
        if model is None and not self._file.is_file():
            raise rlx.InputError(f"{folder} has no model.xml; name the robot's model with --model")
        self.model = build_scene(self._file, config, self._conditions)
        """The scene, before a trial varies its masses and friction."""
        self._positions, velocities = state_columns(self.model, config)
        self._check_sizes()
        load_prompts(self._folder, config, len(self._positions) + len(velocities))

    def trial(self, prompt: str, number: int = 0) -> Trial:
        """One trial of the prompt with this name."""
        return self._run(self._chosen([prompt])[0], number)

    def report(
        self, prompts: Sequence[str] = (), trials: int = 10, video: str | os.PathLike[str] | None = None
    ) -> dict[str, Any]:
        """What `--json` prints, for the prompts with these names or for all. `passed` is the verdict."""
        if trials < 1:
            raise rlx.InputError(f"--trials must be at least 1, not {trials}")
        config, chosen, notices = self._config, self._chosen(prompts), list(self._notices())
        if path := None if video is None else output_file(video, ".mp4", ".gif"):
            with closing(Simulator(self.model, threads=1)) as simulator:
                simulator.picture(0, 16, 16)  # Finds a missing OpenGL before the trials.
        for notice in notices:
            rlx.notify(notice)
        results, console = [], Console(stderr=True)
        for prompt in chosen:
            numbers = track(range(trials), "Trials", console=console, transient=True, disable=not console.is_terminal)
            rows = [trial_figures(config, prompt, self._run(prompt, number)) for number in numbers]
            results.append(prompt_figures(config, self.model.actuator_forcerange[:, 1], prompt, rows))
        if path:
            encode = video_tools.gif if path.suffix.lower() == ".gif" else mp4
            path.parent.mkdir(parents=True, exist_ok=True)
            rlx.replace_file(path, encode(self._frames(chosen, results), _STEPS_PER_FRAME * config.control_period))
        return {
            "passed": all(result["passed"] for result in results),
            "model": str(self._file),
            "weights_hash": config.weights_hash,
            "unsensed": config.unsensed,
            **self._conditions.model_dump(mode="json"),
            "notices": notices,
            "prompts": results,
        }

    def _check_sizes(self) -> None:
        config, file = self._config, self._folder / "deploy.yaml"
        if len(config.start_qpos) != len(self._positions):
            raise rlx.InputError(f"{file}: start_qpos should have {len(self._positions)} numbers for {self._file}")
        sensors = Sensors(self.model, mujoco.MjData(self.model), self._controller.meta)
        reading = sensors.everything() if config.unsensed else sensors.on_board()
        sizes = {name: np.size(value) for name, value in reading.items()} | {"clock": 2, "last_action": self.model.nu}
        for part in config.actor_parts:
            if sizes.get(part.quantity) != part.size:
                raise rlx.InputError(f"{file}: the robot has no quantity {part.quantity!r} of size {part.size}")

    def _chosen(self, names: Sequence[str]) -> list[Prompt]:
        known = [prompt.name for prompt in self._config.prompts]
        if unknown := [name for name in names if name not in known]:
            raise rlx.InputError(f"{self._folder} has no prompt {unknown[0]!r}. It has {', '.join(known)}.")
        return [prompt for prompt in self._config.prompts if not names or prompt.name in names]

    def _notices(self) -> Iterator[str]:
        config, conditions = self._config, self._conditions
        if self._file == self._folder / "model.xml":
            yield "This is the model of training. Name another with --model."
        if config.unsensed:
            yield f"The simulator gives the actor what a real robot cannot sense: {', '.join(config.unsensed)}."
        if conditions.runtime == "bfm-zero" and any(part.quantity == "clock" for part in config.actor_parts):
            yield "The actor reads a clock. These trials give it one, but you must add it to BFM-Zero's runtime."
        limits = zip(config.joint_names, self.model.actuator_forcerange[:, 1], config.torque_limit, strict=True)
        if weaker := [f"{name} {own:g} N m, not {trained:g}" for name, own, trained in limits if own < trained]:
            yield f"The model has lower torque limits than training had, and they apply: {'; '.join(weaker)}."
        if 0 < (conditions.delay_ms or 0) < 0.1:
            yield f"--delay is in milliseconds, so {conditions.delay_ms:g} is next to none."

    def _run(self, prompt: Prompt, number: int) -> Trial:
        # MuJoCo's warnings would go to standard output, and to a file in the working folder.
        handler = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(lambda message: None)
        try:
            return run_trial(self._controller, self.model, self._config, prompt, self._conditions, number)
        finally:
            mujoco.set_mju_user_warning(handler)

    def _frames(self, prompts: list[Prompt], results: list[dict[str, Any]]) -> Iterator[Image.Image]:
        """Repeats each prompt's first trial that failed, or else its first."""
        base, height = self._config.link_names[0], self._config.start_qpos[2]
        camera = Camera(follow=base, distance=0.8 + 2.2 * height, azimuth=125, elevation=-15)
        with closing(Simulator(self.model, threads=1)) as simulator:
            for prompt, result in zip(prompts, results, strict=True):
                number = np.argmin([trial["passed"] for trial in result["trials"]]).item()
                caption = f"{prompt.kind}:  {prompt.name}, trial {number}"
                for state in self._run(prompt, number).states[::_STEPS_PER_FRAME]:
                    simulator.qpos[0, self._positions] = state[: len(self._positions)]
                    image = Image.fromarray(simulator.picture(camera=camera))
                    ImageDraw.Draw(image).text((8, 6), caption, "white", stroke_width=2, stroke_fill=0, font_size=15)
                    yield image
