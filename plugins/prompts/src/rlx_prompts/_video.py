"""Films an episode from its physics states."""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import track

import rlx
from rlx import video_tools
from rlx_prompts._prompt import Prompt

FORMATS = (".mp4", ".gif")
SMOOTH, BRIEF = 0.04, 0.1
"""Seconds per frame. Many viewers slow down a GIF that is faster than the first."""


def film(make_env: rlx.MakeEnv, prompts: Sequence[Prompt], states: rlx.Array, suffix: str, pace: float) -> bytes:
    """The file's content, in real time. A goal or a motion is shown to the right of the robot."""
    with closing(make_env(0, num_envs=1)) as env:
        period = env.spec.control_period or pace
        stride = max(1, round(pace / period))
        encode = video_tools.gif if suffix == ".gif" else _mp4
        frames = video_tools.frames(env, _scenes(prompts, states), stride)
        # A software renderer takes minutes. Training has a display of its own, which a second would disturb.
        if pace == SMOOTH and (console := Console(stderr=True)).is_terminal:
            frames = iter(track(frames, "Filming", (len(states) - 1) / stride, console=console, transient=True))
        return encode(frames, stride * period)


def _scenes(prompts: Sequence[Prompt], states: rlx.Array) -> list[video_tools.Scene]:
    parts = np.split(states, np.cumsum([prompt.steps for prompt in prompts]))
    return [
        video_tools.Scene(caption=f"{prompt.kind}:  {prompt.name}", states=part, reference=prompt.reference)
        for prompt, part in zip(prompts, parts[:-1], strict=True)
    ]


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
