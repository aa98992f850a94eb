"""Films an episode from its physics states."""

import io
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import track

import rlx
from rlx_prompts import _files
from rlx_prompts._prompt import Prompt
from rlx_protocols import video_tools

# Seconds per frame. Many viewers slow down a GIF that is faster than the first.
_SMOOTH, _BRIEF = 0.04, 0.1
_BRIEF_FRAMES, _BRIEF_SIZE = 100, (400, 300)


def video_destination(file: str | os.PathLike[str]) -> Path:
    path = _files.destination(file)
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise rlx.InputError(f"{path}: the name of a video must end in .mp4 or .gif")
    return path


def write_video(path: Path, make_env: rlx.MakeEnv, prompts: Sequence[Prompt], states: rlx.Array) -> None:
    """In real time. A goal or a motion is shown to the right of the robot."""
    parts = np.split(states, np.cumsum([prompt.steps for prompt in prompts]))
    scenes = [
        video_tools.Scene(caption=f"{prompt.kind}:  {prompt.name}", states=part, reference=prompt.reference)
        for prompt, part in zip(prompts, parts, strict=False)
    ]
    with closing(make_env(0, num_envs=1)) as env:
        period, console = env.spec.control_period or _SMOOTH, Console(stderr=True)
        stride = max(1, round(_SMOOTH / period))
        frames, total = video_tools.frames(env, scenes, stride), (len(states) - 1) / stride
        shown = track(frames, "Filming", total, console=console, transient=True) if console.is_terminal else frames
        _files.write(path, (video_tools.gif if path.suffix.lower() == ".gif" else mp4)(shown, stride * period))


def brief_gif(make_env: rlx.MakeEnv, caption: str, states: rlx.Array, reference: rlx.Array | None = None) -> bytes:
    """An evaluator's small video of one episode, in real time, beside the states that it was asked for."""
    with closing(make_env(0, num_envs=1)) as env:
        period = env.spec.control_period or _BRIEF
        stride = max(round(_BRIEF / period), -(-len(states) // _BRIEF_FRAMES))
        scene = video_tools.Scene(caption=caption, states=states, reference=reference)
        return video_tools.gif(video_tools.frames(env, [scene], stride, _BRIEF_SIZE), stride * period)


def mp4(images: Iterable[Image.Image], seconds_per_frame: float) -> bytes:
    """The content of an MP4 file that browsers play."""
    import av

    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", rate=1 / Fraction(seconds_per_frame).limit_denominator(10_000))
        stream.pix_fmt = "yuv420p"
        for index, image in enumerate(images):
            if index == 0:
                stream.width, stream.height = image.size
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")))
        container.mux(stream.encode())
    return file.getvalue()
