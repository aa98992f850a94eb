"""What `bfm_lite` needs of an env and of its buffers, and the shapes of its networks."""

import torch
from torch import nn

import rlx
from rlx.agent_tools import Blueprint, Inputs
from rlx_bfm_lite.code import GROUPS, Code
from rlx_bfm_lite.networks import REWARDS, Perceptron, Reader
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_bfm_lite.style import Strides
from rlx_fb import aux_weights

_HOLDING_WIDTHS, _HOLDING_LR = [64, 64], 3e-3


def plan(settings: BFMLiteSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
    if not (env.legged and env.control_period and env.physics_size):
        raise rlx.InputError("agent: bfm_lite needs a legged robot, such as env.type=g1 or legged; fb works on any env")
    sensed = settings.estimator.inputs if settings.estimator else ()
    if sensed and set(settings.actor.inputs) <= {*sensed, "clock"}:
        raise rlx.InputError(
            "agent.estimator: has nothing to estimate, as its inputs include all of agent.actor.inputs"
        )
    inputs = [*settings.actor.inputs, *settings.critic.inputs, *sensed]
    groups = tuple(dict.fromkeys([*inputs, "clock", "foot_load", *GROUPS]))
    if missing := [name for name in groups if name not in env.groups]:
        raise rlx.InputError(f"agent: bfm_lite reads {', '.join(missing)}, which env.groups lacks")
    if unmirrored := [name for name in groups if name not in env.legged.mirrors]:
        raise rlx.InputError(
            f"agent: bfm_lite mirrors what it reads, and this robot's {unmirrored[0]} has no mirror image"
        )
    aux_weights(settings.aux_weights, env)
    code = Code(env.legged, settings.nearness)
    networks = blueprints(settings, env.legged, code)
    prompt, correction = rlx.Column((code.size,)), rlx.Column((len(code.body_joints),))
    extras = {"z": prompt, "next_z": prompt, "correction": correction, "last_correction": correction}
    info = ("aux",) if env.aux_terms else ()
    # The codes of the demonstrations, their running sums and the tree that finds a pose among them.
    demonstrations = 24 * code.size * sum(env.demonstration_frames.values())
    samples = 4 * settings.state_sample * env.physics_size
    return rlx.AgentSpec(
        buffers={
            "replay": rlx.Storage(source=rlx.SequenceSource, groups=groups, info=info, extras=extras),
            "expert": rlx.Storage(source=rlx.ClipSource, groups=GROUPS),
        },
        parameters={name: blueprint.parameters for name, blueprint in networks.items()},
        memory_bytes=sum(blueprint.memory_bytes for blueprint in networks.values()) + demonstrations + samples,
    )


def blueprints(settings: BFMLiteSettings, robot: rlx.LeggedSpec, code: Code) -> dict[str, Blueprint]:
    actor, critic, discriminator = settings.actor, settings.critic, settings.discriminator
    actions = len(code.body_joints)
    actor_reader = Reader(actor.inputs, robot, code)
    actor_inputs = Inputs(actor.inputs, actor_reader.size)
    critic_inputs = Inputs(critic.inputs, Reader(critic.inputs, robot, code).size + actions)
    with torch.device("meta"):
        policy = Perceptron(actor_inputs, [actor.width] + [actor.width // 2] * (actor.layers - 1), actions, _silu)
        holding = Perceptron(Inputs(("pose",), code.pose.stop), _HOLDING_WIDTHS, len(robot.reach), _silu)
        values = Perceptron(
            critic_inputs, [critic.width] * critic.layers, len(REWARDS) + 2 * code.size, nn.LayerNorm, _silu
        )
        scores = Perceptron(Inputs(GROUPS, Strides.size(robot)), [discriminator.width] * discriminator.layers, 1, _relu)
    networks = {
        "actor": Blueprint(policy, actor.lr, 0),
        "holding": Blueprint(holding, _HOLDING_LR, 0),
        "critic": Blueprint(values, critic.lr, 0, tau=critic.tau),
        "discriminator": Blueprint(scores, discriminator.lr, 0),
    }
    if estimator := settings.estimator:
        reader = Reader(estimator.inputs, robot, code)
        inputs, outputs = Inputs(estimator.inputs, reader.size), len(actor_reader.columns_beyond(reader.groups))
        with torch.device("meta"):
            estimates = Perceptron(inputs, [estimator.width] * estimator.layers, outputs, _silu)
        networks["estimator"] = Blueprint(estimates, estimator.lr, 0)
    return networks


def _relu(width: int) -> nn.Module:
    return nn.ReLU(inplace=True)


def _silu(width: int) -> nn.Module:
    return nn.SiLU()
