"""Helpers for videos of physics states."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from rlx import Array, InputError, MakeEnv
from rlx_protocols._envs import DrawsPaths, HasPictures

__all__ = ["Scene", "frames", "gif", "require_pictures"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """A part of a video."""

    caption: str
    states: Array
    """The robot's physics states, one for each control step."""
    reference: Array | None = None
    """States that are shown to the right of the robot. If they are fewer, the last one stays."""


def require_pictures(make_env: MakeEnv) -> None:
    """Refuses an env that cannot draw, and finds a missing OpenGL before the work and not after it."""
    with closing(make_env(0, num_envs=1)) as env:
        if not isinstance(env, HasPictures):
            raise InputError("video: this env cannot draw itself")
        env.reset()
        env.picture(0, 16, 16)


def frames(env: Any, scenes: Sequence[Scene], stride: int, size: tuple[int, int] = (480, 360)) -> Iterator[Image.Image]:
    """A frame for every `stride` states. `size` is that of one robot's picture, as width and height.

    `env` is a `HasPhysics` and a `HasPictures` with one environment, whose state is overwritten.
    """
    width, height = size
    panels = 2 if any(scene.reference is not None for scene in scenes) else 1
    travelled, first = np.concatenate([scene.states for scene in scenes]), 0
    for scene in scenes:
        beside, drawn = Image.new("RGB", size), None
        planned = travelled[:0] if scene.reference is None else scene.reference
        for step in range(-first % stride, len(scene.states), stride):
            frame = Image.new("RGB", (panels * width, height))
            frame.paste(_picture(env, travelled[: first + step + 1], planned, first, scene.caption, size))
            if scene.reference is not None:
                if (row := min(step, len(scene.reference) - 1)) != drawn:
                    beside, drawn = _picture(env, planned[: row + 1], planned, 0, "reference", size), row
                frame.paste(beside, (width, 0))
            yield frame
        first += len(scene.states)


def gif(images: Iterable[Image.Image], seconds_per_frame: float) -> bytes:
    """The content of a GIF file that plays in a loop."""
    file, milliseconds = io.BytesIO(), round(1000 * seconds_per_frame)
    reduced = (image.quantize(method=Image.Quantize.FASTOCTREE) for image in images)
    next(reduced).save(file, "GIF", save_all=True, append_images=reduced, duration=milliseconds, loop=0)
    return file.getvalue()


def _picture(env: Any, past: Array, planned: Array, since: int, caption: str, size: tuple[int, int]) -> Image.Image:
    env.start_from(past[-1:])
    pixels = (
        env.picture_with_paths(past, planned, since, *size) if isinstance(env, DrawsPaths) else env.picture(0, *size)
    )
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).text((8, 6), caption, "white", font_size=15, stroke_width=2, stroke_fill="black")
    return image
