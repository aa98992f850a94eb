"""Per-world model parameters."""

import mujoco
import numpy as np

import rlx
from rlx_world._streams import Streams
from rlx_world.settings import Randomization


def draw_parameters(
    model: mujoco.MjModel, settings: Randomization, streams: Streams, rows: rlx.Array
) -> dict[str, rlx.Array]:
    """Values for `Simulator.set_parameters`, one row for each of those worlds."""
    parameters = {}
    if settings.mass:
        factor = streams.uniform(rows, model.nbody, *settings.mass)
        parameters["body_mass"] = model.body_mass * factor
        parameters["body_inertia"] = model.body_inertia * factor[..., None]
    if settings.friction:
        # The floor is scaled too, since a contact takes the larger of its two frictions.
        factor = streams.uniform(rows, 1, *settings.friction)[..., None]
        parameters["geom_friction"] = model.geom_friction * np.where([1, 0, 0], factor, 1)
        if model.npair:
            parameters["pair_friction"] = model.pair_friction * np.where([1, 1, 0, 0, 0], factor, 1)
    if settings.center_of_mass:
        shift = streams.uniform(rows, 3 * model.nbody, -settings.center_of_mass, settings.center_of_mass)
        moving = model.body_weldid[:, None] > 0
        parameters["body_ipos"] = model.body_ipos + shift.reshape(len(rows), model.nbody, 3) * moving
    if settings.gain and model.nactuator:
        # Other kinds of actuator, such as muscles, keep more than gains in these fields.
        linear = np.isin(model.actuator_gaintype, [mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtGain.mjGAIN_AFFINE])
        linear &= np.isin(model.actuator_biastype, [mujoco.mjtBias.mjBIAS_NONE, mujoco.mjtBias.mjBIAS_AFFINE])
        factor = np.where(linear, streams.uniform(rows, model.nactuator, *settings.gain), 1)[..., None]
        parameters["actuator_gainprm"] = model.actuator_gainprm * factor
        parameters["actuator_biasprm"] = model.actuator_biasprm * factor
    return parameters
