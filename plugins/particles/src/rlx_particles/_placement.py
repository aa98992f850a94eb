"""Random placement, for many environments at once. A point is a complex number; NaN means that it found no room."""

from typing import Any

import numpy as np

import rlx

# Most points fit at once, and the rest get 1024 draws in all.
_DRAWS_PER_ROUND = (1, 3, 12, 48, 192, 768)
# Discs dropped at random jam when they cover 54.7% of a plane; a narrow strip holds a little more.
_JAMMED_COVER = 0.65


def distances(points: rlx.Array, others: rlx.Array) -> rlx.Array:
    """From (environments, P) and (environments, Q) to (environments, P, Q)."""
    return np.abs(points[:, :, None] - others[:, None, :])


def nearest_neighbour(pairwise: rlx.Array) -> rlx.Array:
    """Each point's distance to the nearest other one, from (environments, P, P). Infinite for a lone point."""
    return np.where(np.eye(pairwise.shape[1], dtype=bool), np.inf, pairwise).min(axis=2)


def uniform(rng: np.random.Generator, shape: tuple[int, ...], low: complex, high: complex) -> rlx.Array:
    """Points in the box with these corners."""
    return rng.uniform(low.real, high.real, shape) + 1j * rng.uniform(low.imag, high.imag, shape)


def place_clear_of(
    rng: np.random.Generator,
    others: rlx.Array,
    clearance: float | rlx.Array,
    low: complex,
    high: complex,
    within: tuple[rlx.Array, float] | None = None,
) -> rlx.Array:
    """One point per environment in a box, further than `clearance` from each of `others` (environments, Q).

    `within` is a centre for each environment and a radius, of a disc in which the point must lie too.
    """
    placed = np.full(len(others), np.nan, complex)
    waiting = np.flatnonzero(~np.isnan(others).any(axis=1))
    for draws in _DRAWS_PER_ROUND:
        if not len(waiting):
            break
        shape = len(waiting), draws
        if within is None:
            candidates = uniform(rng, shape, low, high)
            fits: Any = True
        else:
            radius = min(within[1], abs(high - low))
            candidates = within[0][waiting, None] + radius * rng.random(shape) ** 0.5 * 1j ** (4 * rng.random(shape))
            x, y = candidates.real, candidates.imag
            fits = (x >= low.real) & (x <= high.real) & (y >= low.imag) & (y <= high.imag)
        fits = fits & (distances(candidates, others[waiting]) > clearance).all(axis=2)
        found = fits.any(axis=1)
        placed[waiting[found]] = candidates[found, fits[found].argmax(axis=1)]
        waiting = waiting[~found]
    return placed


def scatter(rng: np.random.Generator, envs: int, count: int, corner: complex, spacing: float) -> rlx.Array:
    """`count` points per environment between the origin and `corner`, further than `spacing` from each other."""
    points = np.full((envs, count), np.nan, complex)
    if count * np.pi * spacing**2 / 4 > _JAMMED_COVER * (corner.real + spacing) * (corner.imag + spacing):
        return points
    for index in range(count):
        points[:, index] = place_clear_of(rng, points[:, :index], spacing, 0, corner)
        if np.isnan(points[:, index]).all():
            break
    return points
