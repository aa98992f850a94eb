"""What an FB agent needs of its env and its buffers, and the shapes of its networks."""

from dataclasses import replace

import rlx
from rlx.agent_tools import Blueprint, Inputs, Network
from rlx_fb.networks import (
    BackwardMap,
    ForwardMap,
    Policy,
    ProductBackwardMap,
    SwishForwardMap,
    SwishPolicy,
    WithValueHead,
)
from rlx_fb.reference.layout import GaitLayout
from rlx_fb.reference.policy import body_columns, body_inputs, with_reference
from rlx_fb.settings import FBSettings, NetworkSettings, TwoStreamSettings


def check(settings: FBSettings, env: rlx.EnvSpec) -> None:
    if len(env.action_space.shape) != 1:
        raise rlx.InputError(
            f"agent: the FB family controls one robot with a vector of actions, but the env's actions have shape "
            f"{env.action_space.shape}"
        )
    if not settings.practice:
        return
    if not (env.legged and env.control_period and env.physics_size):
        raise rlx.InputError(
            "agent.practice: needs a legged robot, such as env.type=g1 or legged; null works on any env"
        )
    needed = (*GaitLayout.groups, "clock")
    if missing := [name for name in needed if name not in env.groups]:
        raise rlx.InputError(f"agent.practice: reads {', '.join(missing)}, which env.groups lacks")
    read = [name for _, part in settings if isinstance(part, NetworkSettings) for name in part.inputs or env.groups]
    if settings.mirror and (unmirrored := [name for name in read if name in env.groups.keys() - env.legged.mirrors]):
        raise rlx.InputError(f"agent.mirror: this robot's {unmirrored[0]} has no mirror image")


def blueprints(settings: FBSettings, env: rlx.EnvSpec) -> dict[str, Blueprint]:
    forward, backward, actor, d = settings.forward, settings.backward, settings.actor, settings.z_dim
    f = forward_map("forward", settings, env, d + forward.value_head, settings.discount)
    b = (ProductBackwardMap if backward.spheres else BackwardMap)(
        backward, network_inputs("backward", settings, env), d
    )
    policy_type = SwishPolicy if actor.kind == "swish" else Policy
    policy = policy_type(actor, network_inputs("actor", settings, env), _action_size(settings, env), d)
    shared = settings.weight_decay, settings.max_grad_norm
    return {
        "forward": Blueprint(WithValueHead(f) if forward.value_head else f, forward.lr, *shared, tau=forward.tau),
        "backward": Blueprint(b, backward.lr, *shared, tau=forward.tau),
        "actor": Blueprint(policy, actor.lr, *shared),
    }


def forward_map(name: str, settings: FBSettings, env: rlx.EnvSpec, outputs: int, discount: float) -> Network:
    """F or a critic, whose settings are called `name`."""
    own = getattr(settings, name)
    shape = network_inputs(name, settings, env), _action_size(settings, env), settings.z_dim, outputs
    return SwishForwardMap(own, *shape, discount) if own.kind == "swish" else ForwardMap(own, *shape)


def network_inputs(name: str, settings: FBSettings, env: rlx.EnvSpec) -> Inputs:
    """What the network reads whose settings are called `name`."""
    own = getattr(settings, name)
    inputs = Inputs.of(env, own.inputs, f"agent.{name}.inputs")
    if not (settings.practice and env.legged):
        return inputs
    inputs = body_inputs(inputs, env.legged)
    return with_reference(inputs, env.legged) if isinstance(own, TwoStreamSettings) else inputs


def storage(settings: FBSettings, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
    info = ("physics",) if env.physics_size and settings.state_sample else ()
    if not settings.reads_sequences:
        return {"replay": rlx.Storage(source=rlx.TransitionSource, groups=groups, info=info, reads_tensors=True)}
    replay = rlx.Storage(source=rlx.SequenceSource, groups=groups, info=info, window=settings.return_steps)
    if not (settings.practice and env.legged):
        return {"replay": replay}
    prompt = rlx.Column((2 * settings.z_dim + GaitLayout(env.legged).size,))
    extras = {"prompt": prompt, "next_prompt": prompt, "correction": rlx.Column((_action_size(settings, env),))}
    return {
        "replay": replace(replay, groups=tuple(dict.fromkeys([*groups, "clock"])), info=(), extras=extras),
        "expert": rlx.Storage(source=rlx.ClipSource, groups=GaitLayout.groups),
    }


def _action_size(settings: FBSettings, env: rlx.EnvSpec) -> int:
    """Of the actor's output."""
    if settings.practice and env.legged:
        return len(body_columns(env.legged, "pd_targets"))
    return env.action_space.shape[0]
