"""Random weights in the layout of BFM-Zero's checkpoint, and its forward passes in NumPy, which use no code of rlx."""

import json

import numpy as np
from safetensors.numpy import save_file

HARD, SOFT = "new_model_for_training_code_inference/checkpoint/model", "model/checkpoint/model"
GROUPS = {"state": 64, "privileged_state": 463, "last_action": 29, "history_actor": 372}
ACTOR_GROUPS, B_GROUPS = ["state", "last_action", "history_actor"], ["state", "privileged_state"]
STATISTICS = "_obs_normalizer._normalizers.{}._normalizer.{}"


def layer_sizes(width=2048, z_dim=256, b_width=256, embedding=2):
    """(out, in) of each linear layer and (size,) of each norm, in the actor and B. The defaults are the published."""
    blocks = {f"policy.{index}": (width, width) for index in range(6)} | {"policy.6": (29, width)}
    for stream, inputs in (("embed_s", 465), ("embed_z", 465 + z_dim)):
        shapes = [(width, inputs), *[(width, width)] * (embedding - 2), (width // 2, width)]
        blocks |= {f"{stream}.{index}": shape for index, shape in enumerate(shapes)}
    return {
        **{f"_actor.{block}.mlp.0": shape[1:] for block, shape in blocks.items()},
        **{f"_actor.{block}.mlp.1": shape for block, shape in blocks.items()},
        "_backward_map.net.0": (b_width, 527),
        "_backward_map.net.1": (b_width,),
        "_backward_map.net.3": (z_dim, b_width),
    }


def random_tensors(seed=0, **sizes):
    random, tensors = np.random.default_rng(seed), {}
    for layer, shape in layer_sizes(**{"width": 16, "z_dim": 8, "b_width": 12} | sizes).items():
        weight = random.standard_normal(shape, np.float32)
        tensors[f"{layer}.weight"] = 1 + 0.2 * weight if len(shape) == 1 else weight / shape[1] ** 0.5
        tensors[f"{layer}.bias"] = 0.1 * random.standard_normal(shape[0], np.float32)
    for group, size in GROUPS.items():
        tensors[STATISTICS.format(group, "running_mean")] = 0.3 * random.standard_normal(size, np.float32)
        tensors[STATISTICS.format(group, "running_var")] = random.uniform(0.1, 3, size).astype(np.float32)
        tensors[STATISTICS.format(group, "num_batches_tracked")] = np.array(7)
    # What only training reads. It is NaN, so that any use of it would show.
    unread = {f"_target{name}": values.shape for name, values in tensors.items() if name.startswith("_backward")}
    unread |= {f"{name}.Fs.0.mlp.1.weight": (2, 4, 4) for name in ("_forward_map", "_critic", "_aux_critic")}
    unread |= {"_discriminator.trunk.0.weight": (4, 783), "_aux_reward_normalizer.mean": (1,)}
    return tensors | {name: np.full(shape, np.nan, np.float32) for name, shape in unread.items()}


def config():
    def network(groups, **settings):
        return {"hidden_dim": 2048, "input_filter": {"key": groups}, **settings}

    residual = {"model": "residual", "hidden_layers": 6, "embedding_layers": 2}
    return {
        "name": "FBcprAuxModel",
        "seq_length": 8,
        "actor_std": 0.05,
        "archi": {
            "z_dim": 256,
            "norm_z": True,
            "actor": network(ACTOR_GROUPS, **residual),
            "b": network(B_GROUPS, hidden_layers=1),
            "f": network(list(GROUPS), num_parallel=2, **residual),
        },
    }


def write(folder, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config(), indent=2))
    return folder


def action(tensors, obs, z):
    def block(name, x):
        x = _linear(tensors, f"{name}.mlp.1", _norm(tensors, f"{name}.mlp.0", x))
        return x * np.tanh(np.logaddexp(0, x))

    def embed(stream, x):
        last = sum(name.startswith(stream) for name in tensors) // 4 - 1
        x = block(f"{stream}.0", x)
        for index in range(1, last):
            x = x + block(f"{stream}.{index}", x)
        return block(f"{stream}.{last}", x)

    s = _normalised(tensors, obs, ACTOR_GROUPS)
    x = np.hstack([embed("_actor.embed_s", s), embed("_actor.embed_z", np.hstack([s, z]))])
    for index in range(6):
        x = x + block(f"_actor.policy.{index}", x)
    return np.tanh(_linear(tensors, "_actor.policy.6.mlp.1", _norm(tensors, "_actor.policy.6.mlp.0", x)))


def code(tensors, obs):
    x = _linear(tensors, "_backward_map.net.0", _normalised(tensors, obs, B_GROUPS))
    x = _linear(tensors, "_backward_map.net.3", np.tanh(_norm(tensors, "_backward_map.net.1", x)))
    return x / np.sqrt(np.mean(x**2, axis=1, keepdims=True))


def _normalised(tensors, obs, groups):
    mean, variance = (
        np.hstack([tensors[STATISTICS.format(group, moment)] for group in groups])
        for moment in ("running_mean", "running_var")
    )
    return (np.hstack([obs[group] for group in groups], dtype=np.float64) - mean) / np.sqrt(variance + 1e-5)


def _linear(tensors, name, x):
    return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]


def _norm(tensors, name, x):
    x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    return x * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]
