"""Makes a run of the actor, B and the observation statistics of a published checkpoint."""

import os
from typing import Any

import numpy as np
import torch

import rlx
from rlx_bfm_zero._config import Architecture, read_architecture
from rlx_bfm_zero._finding import CONFIG, WEIGHTS, find
from rlx_bfm_zero._tensors import Tensors
from rlx_fb import FB
from rlx_humanoid import G1, G1Settings

_ACTOR, _BACKWARD = "_actor", "_backward_map"


def import_checkpoint(
    source: str | os.PathLike[str], gains: str | None = None, out: str | os.PathLike[str] | None = None
) -> rlx.Run:
    """Does what `rlx import` does. The run can be evaluated, prompted and exported, but not trained."""
    folder, gains = find(os.fspath(source), gains)
    architecture = read_architecture(folder / CONFIG)
    tensors = Tensors(folder / WEIGHTS)
    env: dict[str, Any] = {"gains": gains, "legacy_angular_velocity": True}
    try:
        settings = FB.Settings(**_agent_settings(architecture, tensors))
    except rlx.InputError:
        raise
    except ValueError:
        raise rlx.InputError(f"{tensors.path}: its actor and B do not have the layers of a BFM-Zero model") from None
    weights = _weights(tensors, settings, G1.plan(G1Settings(**env)))
    recipe = {
        "name": f"bfm_zero_{gains}",
        "env": {"type": "g1", **env},
        "agent": {"type": "fb", **settings.model_dump(mode="json", exclude_unset=True)},
        "evaluators": {"tracking": {"type": "tracking"}},
    }
    no_states = {"rows": np.zeros(0, np.float32), "pushed": 0}
    return rlx.store(recipe, {"weights": weights, "recent_states": no_states}, out=out)


def _agent_settings(architecture: Architecture, tensors: Tensors) -> dict[str, Any]:
    """Depths are counted, as the published config misstates some."""
    code_layers = tensors.numbers(f"{_BACKWARD}.net")
    width, _ = tensors.shape(f"{_ACTOR}.embed_s.0.mlp.1.weight")
    (code_width,) = tensors.shape(f"{_BACKWARD}.net.0.bias")
    (z_dim,) = tensors.shape(f"{_BACKWARD}.net.{code_layers[-1]}.bias")
    return {
        "z_dim": z_dim,
        "normalize_z": architecture.normalize_z,
        "actor": {
            "inputs": architecture.actor_inputs,
            "kind": architecture.actor_kind,
            "width": width,
            "layers": len(tensors.numbers(f"{_ACTOR}.policy")) - 1,
            "embedding_layers": len(tensors.numbers(f"{_ACTOR}.embed_s")),
        },
        "backward": {
            "inputs": architecture.backward_inputs,
            "width": code_width,
            "layers": len(code_layers) - 2,
            "normalize": architecture.normalize_backward,
        },
        # Only training reads F, so its 136 million weights are replaced by the smallest network allowed.
        "forward": {"inputs": architecture.actor_inputs, "width": 2, "members": 1},
    }


def _weights(tensors: Tensors, settings: Any, env: rlx.EnvSpec) -> dict[str, rlx.Array]:
    with torch.device("meta"):
        blueprints = FB.blueprints(settings, env)
    weights: dict[str, rlx.Array] = {}
    for network, blueprint in blueprints.items():
        shapes = {name: tuple(parameter.shape) for name, parameter in blueprint.network.named_parameters()}
        if network == "forward":
            arrays = [np.zeros(shape, np.float32) for shape in shapes.values()]
        else:
            names = _published_names(tensors, network, settings)
            arrays = [tensors.read(name, shape) for name, shape in zip(names, shapes.values(), strict=True)]
        for copy in ("online",) if blueprint.tau is None else ("online", "target"):
            weights |= {f"{network}.{copy}.{name}": array for name, array in zip(shapes, arrays, strict=True)}
    for group in dict.fromkeys((*settings.actor.inputs, *settings.backward.inputs)):
        prefix = f"_obs_normalizer._normalizers.{group}._normalizer.running"
        mean, variance = (tensors.read(f"{prefix}_{moment}", env.groups[group].shape) for moment in ("mean", "var"))
        if (variance < 0).any():
            raise rlx.InputError(f"{tensors.path}: {prefix}_var has values below zero")
        weights[f"normalizer.{group}"] = np.stack([mean, variance])
    return weights


def _published_names(tensors: Tensors, network: str, settings: Any) -> list[str]:
    """In the order in which the layers are applied, which is that of our own parameters."""
    if network == "actor":
        actor = settings.actor
        depths = {"embed_s": actor.embedding_layers, "embed_z": actor.embedding_layers, "policy": actor.layers + 1}
        blocks = [f"{stream}.{block}" for stream, depth in depths.items() for block in range(depth)]
        prefix, layers = _ACTOR, [f"{block}.mlp.{layer}" for block in blocks for layer in (0, 1)]
    else:
        # Linear, norm and tanh, then each further linear layer with an activation after it.
        numbers = (0, 1, *range(3, 3 + 2 * settings.backward.layers, 2))
        prefix, layers = _BACKWARD, [f"net.{number}" for number in numbers]
    names = [f"{prefix}.{layer}.{part}" for layer in layers for part in ("weight", "bias")]
    if unknown := tensors.under(f"{prefix}.") - set(names):
        raise rlx.InputError(f"{tensors.path}: {min(unknown)} has no place in a BFM-Zero model")
    return names
