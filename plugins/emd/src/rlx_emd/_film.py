"""A GIF of a robot beside the clip that it tracks."""

import io
from typing import Any

from PIL import Image, ImageDraw

import rlx

_SECONDS_PER_FRAME = 0.1
_MOST_FRAMES = 100
_WIDTH, _HEIGHT = 400, 300


def film(env: Any, clip: rlx.Demonstration, states: rlx.Array) -> bytes:
    """In real time, with fewer frames a second for a long clip. `env` has one environment."""
    period = env.spec.control_period or _SECONDS_PER_FRAME
    stride = max(round(_SECONDS_PER_FRAME / period), -(-len(states) // _MOST_FRAMES))
    frames = []
    for index in range(0, len(states), stride):
        frame = Image.new("RGB", (2 * _WIDTH, _HEIGHT))
        for left, shown, caption in ((0, states, f"track:  {clip.name}"), (_WIDTH, clip.physics, "reference")):
            env.start_from(shown[index : index + 1])
            frame.paste(Image.fromarray(env.picture(0, _WIDTH, _HEIGHT)), (left, 0))
            ImageDraw.Draw(frame).text((left + 8, 6), caption, "white", font_size=15, stroke_width=2, stroke_fill=0)
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=round(1000 * stride * period), loop=0)
    return file.getvalue()
