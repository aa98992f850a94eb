"""Films an episode from its physics states."""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from rich.console import Console
from rich.progress import track

import rlx
from rlx_prompts._prompt import Prompt

FORMATS = (".mp4", ".gif")
SMOOTH, BRIEF = 0.04, 0.1
"""Seconds per frame. Many viewers slow down a GIF that is faster than the first."""
_SIZE = (480, 360)


def require_pictures(make_env: rlx.MakeEnv) -> None:
    """Finds a missing OpenGL before the work, and not after it."""
    with closing(make_env(0, num_envs=1)) as env:
        if not isinstance(env, rlx.HasPictures):
            raise rlx.InputError("video: this env cannot draw itself")
        env.reset()
        env.picture(0, 16, 16)


def film(make_env: rlx.MakeEnv, prompts: Sequence[Prompt], states: rlx.Array, suffix: str, pace: float) -> bytes:
    """The file's content, in real time. A goal or a motion is shown to the right of the robot."""
    with closing(make_env(0, num_envs=1)) as env:
        period = env.spec.control_period or pace
        stride = max(1, round(pace / period))
        encode = _gif if suffix == ".gif" else _mp4
        frames = _frames(env, prompts, states, stride)
        # A software renderer takes minutes. Training has a display of its own, which a second would disturb.
        if pace == SMOOTH and (console := Console(stderr=True)).is_terminal:
            frames = iter(track(frames, "Filming", (len(states) - 1) / stride, console=console, transient=True))
        return encode(frames, stride * period)


def _frames(env: Any, prompts: Sequence[Prompt], states: rlx.Array, stride: int) -> Iterator[Image.Image]:
    width, height = _SIZE
    panels = 2 if any(prompt.reference is not None for prompt in prompts) else 1
    first = 0
    for prompt in prompts:
        beside, drawn = None, None
        for step in range(-first % stride, prompt.steps, stride):
            frame = Image.new("RGB", (panels * width, height))
            frame.paste(_picture(env, states[first + step], f"{prompt.kind}:  {prompt.name}"))
            if prompt.reference is not None:
                if (row := min(step, len(prompt.reference) - 1)) != drawn:
                    beside, drawn = _picture(env, prompt.reference[row], "reference"), row
                assert beside is not None
                frame.paste(beside, (width, 0))
            yield frame
        first += prompt.steps


def _picture(env: Any, state: rlx.Array, caption: str) -> Image.Image:
    env.start_from(state[None])
    image = Image.fromarray(env.picture(0, *_SIZE))
    ImageDraw.Draw(image).text((8, 6), caption, "white", font_size=15, stroke_width=2, stroke_fill="black")
    return image


def _gif(frames: Iterator[Image.Image], seconds: float) -> bytes:
    file = io.BytesIO()
    reduced = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    next(reduced).save(file, "GIF", save_all=True, append_images=reduced, duration=round(1000 * seconds), loop=0)
    return file.getvalue()


def _mp4(frames: Iterator[Image.Image], seconds: float) -> bytes:
    import av

    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        # H.264 with this pixel format is what browsers play.
        stream = container.add_stream("h264", rate=1 / Fraction(seconds).limit_denominator(10_000))
        stream.pix_fmt = "yuv420p"
        for index, frame in enumerate(frames):
            if index == 0:
                stream.width, stream.height = frame.size
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(frame), "rgb24")))
        container.mux(stream.encode())
    return file.getvalue()
