"""Rotations of many states at once."""

import numpy as np

import rlx


def _quadratic_form() -> rlx.Array:
    """The matrix that takes the 16 products of a unit quaternion's parts to the 9 entries of its rotation."""
    form = np.zeros((4, 4, 3, 3))
    form[0, 0] = np.eye(3)
    for i, axis in enumerate(np.eye(3), start=1):
        form[0, i] = 2 * np.cross(np.eye(3), axis)
        form[i, 1:, i - 1] = 2 * np.eye(3)
        form[i, i] -= np.eye(3)
    return form.reshape(16, 9)


_QUADRATIC_FORM = _quadratic_form()


def from_quaternions(quaternions: rlx.Array) -> rlx.Array:
    """Rotation matrices (..., 3, 3) from wxyz quaternions (..., 4) of any length."""
    products = np.einsum("...i,...j->...ij", quaternions, quaternions, dtype=np.float64)
    matrices = (products.reshape(-1, 16) @ _QUADRATIC_FORM).reshape(*quaternions.shape[:-1], 3, 3)
    return matrices / np.einsum("...ii", products)[..., None, None]
