"""The settings of `bfm_lite`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

import rlx
from rlx_fb import PracticeSettings, Share


def _with_state(groups: tuple[str, ...]) -> tuple[str, ...]:
    if "state" not in groups:
        raise ValueError("must include state, which has the joint angles")
    return groups


Groups = Annotated[tuple[str, ...], AfterValidator(_with_state), rlx.Fixed()]


class NetworkSettings(rlx.Settings):
    width: Annotated[int, Field(ge=2)] = 192
    """Units in a hidden layer. The actor's layers after the first have half as many."""
    layers: PositiveInt = 2
    """Hidden layers."""
    lr: NonNegativeFloat = 1e-3
    """Adam's learning rate."""


class ActorSettings(NetworkSettings):
    """The policy, which corrects the pose that its prompt asks for."""

    inputs: Groups = ("state", "last_action", "root_velocity", "balance", "foot_load")
    """The observation groups that it reads, in order. One must be `state`."""
    lr: NonNegativeFloat = 7e-4
    """Adam's learning rate."""
    std: NonNegativeFloat = 0.085
    """Deviation of the noise on actions. Each exploring environment has 0.3 to 1.5 times this, and targets a third."""
    action_penalty: NonNegativeFloat = 0.6
    """Cost of the mean squared correction."""
    change_penalty: NonNegativeFloat = 0.7
    """Cost of the mean squared change from one correction to the next."""


class CriticSettings(NetworkSettings):
    """One network that gives the values of the three rewards."""

    inputs: Groups = ("state", "last_action", "root_velocity", "balance", "foot_load")
    """The observation groups that it reads, in order. One must be `state`."""
    foresight_coef: NonNegativeFloat = 1.0
    """Weight of the dynamics loss, for predicting how the pose and the velocity change."""
    tau: Share = 0.08
    """How far the target moves at each update."""


class EstimatorSettings(NetworkSettings):
    """Predicts, by regression, those of the actor's inputs that it does not read itself."""

    inputs: Groups = ("state", "last_action", "history_actor")
    """The observation groups that the robot senses, in order. The policy then needs only these and the clock."""
    lr: NonNegativeFloat = 1.5e-3
    """Adam's learning rate."""


class DiscriminatorSettings(NetworkSettings):
    """Tells the demonstrations' steps from the robot's, at the same velocity."""

    width: Annotated[int, Field(ge=2)] = 64
    """Units in a hidden layer."""
    gp_coef: NonNegativeFloat = 1.0
    """Weight of the gradient penalty."""


class Nearness(rlx.Settings):
    """The cost of an error e in one quantity is weight * e^2 / (e^2 + scale^2)."""

    weight: NonNegativeFloat
    """The most that the quantity can cost in a step. Several joints share it."""
    scale: PositiveFloat
    """The error that costs half of that, in metres, radians and seconds."""


class NearnessSettings(rlx.Settings):
    """The tracking reward is 2 exp(-c), where c is the sum of these costs."""

    legs: Nearness = Nearness(weight=1.7, scale=0.4)
    """The angles of the legs' joints."""
    trunk: Nearness = Nearness(weight=0.15, scale=0.3)
    """The angles of the joints that are in neither a leg nor a limb, such as the waist's."""
    tilt: Nearness = Nearness(weight=0.15, scale=0.25)
    """The direction of gravity."""
    height: Nearness = Nearness(weight=0.1, scale=0.12)
    """Of the base."""
    forward: Nearness = Nearness(weight=1.6, scale=0.6)
    """The forward speed."""
    sideways: Nearness = Nearness(weight=1.3, scale=0.5)
    """The sideways speed."""
    turn: Nearness = Nearness(weight=1.5, scale=1.35)
    """The rate of turning."""
    foot_lift: Nearness = Nearness(weight=0.35, scale=0.04)
    """How much higher one foot is than the other."""
    swing_load: NonNegativeFloat = 0.42
    """The cost of bearing weight on the foot that should be in the air."""


class BFMLiteSettings(rlx.Settings):
    """A promptable policy with a fixed B. The defaults suit the G1 with actions that are held for two steps."""

    actor: ActorSettings = ActorSettings()
    """The policy of every prompt."""
    critic: CriticSettings = CriticSettings()
    """The values of the tracking reward, of the discriminator's reward and of the auxiliary reward."""
    estimator: EstimatorSettings | None = None
    """Set it to make a policy for a real robot. With null, the actor reads its inputs from the simulator."""
    discriminator: DiscriminatorSettings = DiscriminatorSettings()
    """Scores the steps that the robot takes under a steady prompt."""
    nearness: NearnessSettings = NearnessSettings()
    """How much each quantity of a prompt counts in the tracking reward."""
    practice: PracticeSettings = PracticeSettings()
    """The prompts of training."""

    batch_size: Annotated[int, Field(ge=2)] = 512
    """Transitions per update, in each process."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.95
    """Discount per transition."""
    return_steps: Annotated[int, Field(ge=1, le=100)] = 4
    """Transitions whose rewards a critic's target sums before it bootstraps."""
    reg_coef: NonNegativeFloat = 0.0
    """Weight of the discriminator's reward. At 0 the discriminator is not trained."""
    aux_coef: NonNegativeFloat = 0.03
    """Weight of the auxiliary reward."""
    aux_weights: dict[str, float] = Field(default_factory=dict)
    """Reward per unit of an auxiliary term, by name. Other terms keep the weight that the env suggests."""
    expert_window: PositiveInt = 8
    """Frames ahead that the prompt of a tracked motion averages in training."""
    velocity_gain: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1.0, 1.0, 1.0)
    """Multiplies the forward speed, sideways speed and rate of turning of a steady prompt, except in training. It makes
    up for a policy that falls short of them."""
    backward_gain: PositiveFloat = 1.0
    """Multiplies a backward speed further."""
    lr_decay_updates: rlx.Updates | None = None
    """Updates, or a share of the run such as `100%`, over which every rate falls linearly to a tenth. Null is never."""
    precision: Literal["float32", "bfloat16", "auto"] = "auto"
    """Of the hidden layers in updates; weights and outputs stay in float32. `auto` is bfloat16 where it is fast."""
    threads: NonNegativeInt = 1
    """PyTorch's threads while the agent acts and learns; 0 leaves them as they are. More would slow the physics."""
    state_sample: NonNegativeInt = 40_000
    """Physics states kept with the weights, each the mean of a stride, from which reward prompts are inferred."""

    warmup_steps: NonNegativeInt = 5_000
    """Transitions before the first update, in each process."""
    burst_every: PositiveInt = 256
    """Transitions between bursts of updates, in each process."""
    burst_updates: PositiveInt = 5
    """Updates in a burst. A step of all environments brings at most one, so raise this with env.num_envs."""
