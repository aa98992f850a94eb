"""Pictures of a particle arena."""

import numpy as np
from PIL import Image, ImageDraw

import rlx
from rlx_particles._layouts import AGENT_RADIUS, Layout

_SAFE, _UNSAFE = (31, 119, 180), (214, 39, 40)
_GOAL, _OBSTACLE, _FLOOR, _OUTSIDE = (44, 160, 44), (90, 90, 90), (255, 255, 255), (232, 232, 232)
# Pillow draws hard edges, so draw large and shrink.
_OVERSAMPLING = 2


def draw_arena(layout: Layout, points: rlx.Array, unsafe: rlx.Array, size: tuple[int, int]) -> rlx.Array:
    """RGB bytes of shape (height, width, 3). The nodes' points are complex numbers, and y is up."""
    agents, markers, obstacles = np.split(points, [layout.num_agents, layout.num_agents + layout.num_markers])
    goals = layout.goals(markers[None])[0]
    width, height = (_OVERSAMPLING * length for length in size)
    extent = complex(layout.side, max(layout.side, agents.imag.max()))
    scale = min(width / (extent.real + 4 * AGENT_RADIUS), height / (extent.imag + 4 * AGENT_RADIUS))
    image = Image.new("RGB", (width, height), _OUTSIDE)
    canvas = ImageDraw.Draw(image)

    def pixel(point: complex) -> tuple[float, float]:
        offset = scale * (complex(point) - extent / 2)
        return width / 2 + offset.real, height / 2 - offset.imag

    canvas.rectangle([pixel(1j * layout.height), pixel(layout.side)], fill=_FLOOR)
    for point in obstacles:
        canvas.circle(pixel(point), scale * layout.obstacle_radius, fill=_OBSTACLE)
    if layout.assigned_goals:
        for agent, goal in zip(agents, goals, strict=True):
            canvas.line([pixel(agent), pixel(goal)], fill=_OUTSIDE, width=_OVERSAMPLING)
    for point in goals:
        canvas.circle(pixel(point), scale * AGENT_RADIUS, outline=_GOAL, width=2 * _OVERSAMPLING)
    for point in markers:
        canvas.circle(pixel(point), scale * AGENT_RADIUS / 3, fill=_GOAL)
    for point, violates in zip(agents, unsafe, strict=True):
        canvas.circle(pixel(point), scale * AGENT_RADIUS, fill=_UNSAFE if violates else _SAFE)
    return np.array(image.reduce(_OVERSAMPLING))
