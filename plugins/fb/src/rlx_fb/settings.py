"""The settings of FB. The defaults are those of the published library."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

import rlx

Columns = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
GroupNames = Annotated[Annotated[tuple[str, ...], Field(min_length=1)] | None, rlx.Fixed()]


class NetworkSettings(rlx.Settings):
    """What every network has."""

    inputs: GroupNames = None
    """The observation groups that it reads, in order. Null means all."""
    width: Annotated[int, Field(ge=2)] = 1024
    """Units in a hidden layer."""
    layers: PositiveInt = 1
    """Hidden layers; in a network with embeddings, those after them."""
    lr: NonNegativeFloat = 1e-4
    """Adam's learning rate."""


class TwoStreamSettings(NetworkSettings):
    """A network that embeds two inputs and joins them in a trunk."""

    kind: Literal["simple", "residual", "swish"] = "simple"
    """ReLU layers, or residual blocks with layer norm and Mish. `swish`, which is not in the papers, suits a small
    network: it has no embeddings, its output starts at zero, and in F or a critic it is divided by 1 - discount."""
    embedding_layers: NonNegativeInt = 2
    """Layers in each embedding. 0, which is not in the papers, puts one layer for all inputs in their place."""
    shortcut: bool = False
    """Adds a linear map from all inputs straight to the output. Not in the papers."""

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if self.kind == "swish":
            return self
        if self.embedding_layers == 1 or (self.embedding_layers == 0 and self.kind != "simple"):
            raise ValueError("embedding_layers must be at least 2, or 0 in a simple network")
        if self.embedding_layers and self.width % 2:
            raise ValueError(f"width must be even, as each embedding gives half of it; got {self.width}")
        return self


class ForwardSettings(TwoStreamSettings):
    """An ensemble that reads a state, an action and a task, as F does."""

    members: PositiveInt = 2
    """Size of the ensemble."""
    tau: Share = 0.01
    """How far the targets of F and B move at each update."""
    pessimism: NonNegativeFloat = 0.0
    """Weight of the ensemble's disagreement in the target. With two members, 0.5 takes the smaller."""


class SuccessorSettings(ForwardSettings):
    """The forward map F(s, a, z)."""

    value_head: bool = False
    """F's part along z has an output of its own, which the loss of `q_coef` fits to the reward B . z. Otherwise a small
    network has to pass z through itself. Not in the papers."""


class BackwardSettings(NetworkSettings):
    """The backward map B(s)."""

    width: Annotated[int, Field(ge=2)] = 256
    """Units in a hidden layer."""
    layers: NonNegativeInt = 2
    """Hidden layers. With none, B is linear."""
    normalize: Annotated[bool, rlx.Fixed()] = True
    """Rescale the output to length sqrt(z_dim)."""
    spheres: Annotated[Annotated[tuple[Columns, ...], Field(min_length=1)] | None, rlx.Fixed()] = None
    """Sets of the input's columns. Each gets a network of its own, whose output is wrapped around a sphere by the
    inverse stereographic projection. B(s) . B(g) then also falls when s overshoots g, so a prompt gives an amount as
    well as a direction. Not in the papers."""


class ActorSettings(TwoStreamSettings):
    """The policy."""

    std: NonNegativeFloat = 0.2
    """Deviation of the noise on actions, in rollouts and updates."""
    noise_clip: NonNegativeFloat = 0.3
    """Inside updates, the noise is clipped to this size."""
    pessimism: NonNegativeFloat = 0.5
    """Weight of each ensemble's disagreement in the values that the actor maximises."""
    action_penalty: NonNegativeFloat = 0.0
    """Cost of the mean squared output before tanh, relative to the mean size of F . z. Not in the papers."""
    every: PositiveInt = 1
    """It learns in one of this many updates."""
    overshoot_penalty: Annotated[NonNegativeFloat, rlx.Fixed()] = 0.0
    """Cost of (1 - discount) |F|^2 / 2. At 1, the policy brings B to z instead of far along z. Not in the papers."""
    compare_decoded: bool = False
    """Compare F with z in the units of what B reads, such as radians, and not as codes. Not in the papers."""


class PracticeSettings(rlx.Settings):
    """The prompts that the robot trains on: motions to track, and steady prompts like those of rewards and goals."""

    p_steady: Share = 0.25
    """Chance that a robot in a frame of a clip, as when an episode starts, gets a steady prompt and not the clip."""
    p_join: Share = 0.15
    """Chance that any other robot gets a clip to join, and not a steady prompt."""
    p_random_velocity: Share = 0.8
    """Share of the steady prompts whose velocity is random instead of their clip's."""
    p_other_limb: Share = 0.5
    """Chance that a limb of a steady prompt takes its pose from another clip."""
    forward: tuple[float, float] = (-0.6, 1.2)
    """Range of a random forward speed, in m/s."""
    sideways: NonNegativeFloat = 0.7
    """Largest random sideways speed, in m/s."""
    turn: NonNegativeFloat = 1.8
    """Largest random rate of turning, in rad/s."""
    seconds: PositiveFloat = 4.0
    """Mean time for which a prompt lasts."""


class FBPracticeSettings(PracticeSettings):
    """Tasks from the env's clips, for a legged robot. Each prompt then carries a reference pose beside z."""

    window: PositiveInt = 8
    """Frames ahead that the prompt of a tracked motion averages."""
    p_own: Share = 0.0
    """Share of the steady prompts that ask for the recent mean pose and velocity of an exploring robot. Reward prompts
    are made of such states, in which the legs sag under the robot's weight, unlike in any clip."""
    reward_sharpness: PositiveFloat = 10.0
    """A reward's prompt weighs a state by r softmax(this times r). More leaves out the states that are nearly right."""
    correction_scale: Annotated[PositiveFloat, rlx.Fixed()] = 0.5
    """The change of the env's action that an output of 1 from the actor makes. It acts on the legs and the trunk."""
    limb_scale: Annotated[Share, rlx.Fixed()] = 0.0
    """The share of that with which it acts on the limbs. At 0 they only follow the pose, and no network reads them."""


class FBSettings(rlx.Settings):
    """Forward-backward representations."""

    z_dim: PositiveInt = 100
    """Size of a task vector."""
    normalize_z: Annotated[bool, rlx.Fixed()] = True
    """Project task vectors onto the sphere of radius sqrt(z_dim)."""
    normalize_obs: Annotated[bool, rlx.Fixed()] = True
    """Standardize observations with running statistics."""
    forward: SuccessorSettings = SuccessorSettings()
    """F(s, a, z): where the policy of task z leads."""
    backward: BackwardSettings = BackwardSettings()
    """B(s): the code of a state, from which prompts are made."""
    actor: ActorSettings = ActorSettings()
    """The policy of every task."""

    batch_size: Annotated[int, Field(ge=2)] = 1024
    """Transitions per update, in each process."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.99
    """Discount per step."""
    ortho_coef: NonNegativeFloat = 1.0
    """Weight of the loss that makes B orthonormal."""
    q_coef: NonNegativeFloat = 0.0
    """Weight of the temporal-difference loss on F . z. Above 0 it needs batch_size >= z_dim."""
    p_goal: Share = 0.5
    """Share of training tasks that are the code of a state in the batch."""
    lr_decay_updates: rlx.Updates | None = None
    """Updates, or a share of the run such as `100%`, over which every rate falls linearly to a tenth. Null is never."""
    weight_decay: NonNegativeFloat = 0.0
    """Adam's weight decay, for every network but the discriminator."""
    max_grad_norm: PositiveFloat | None = None
    """Clips the gradients of F, B and the actor, each on its own."""
    precision: Literal["float32", "tf32", "bfloat16", "auto"] = "float32"
    """Of the networks' matrix multiplications in updates; weights and losses stay in float32. `tf32` is float32 on a
    CPU. `auto` is bfloat16 where that is fast."""
    compile: bool = False
    """Fuse the losses' small operations with torch.compile. It needs a C++ compiler, and minutes the first time."""
    capture: bool = False
    """On one GPU, record the update as a CUDA graph and replay it. The results are the same."""

    threads: NonNegativeInt = 0
    """PyTorch's threads while the agent learns; 0 leaves them as they are. With `train.overlap`, spare a core."""

    return_steps: Annotated[int, Field(ge=1, le=100)] = 1
    """Transitions that every target sums before it bootstraps. Above 1 it needs the buffer `trajectories`."""
    practice: FBPracticeSettings | None = None
    """Train on motions and steady prompts from the clips, each as it was collected, in place of mixed tasks. This and
    the next five are not in the papers, and those need this."""
    feedforward: Annotated[bool, rlx.Fixed()] = False
    """Add the reference pose to the actor's action. The limbs follow it in any case."""
    gait_clock: Annotated[bool, rlx.Fixed()] = False
    """Move a steady prompt along the clips' mean stride, in time with the env's clock."""
    rise: Annotated[bool, rlx.Fixed()] = False
    """While the robot is down and its prompt is upright, take the reference pose from the motion `env.rise`."""
    end_at_fall: bool = False
    """F counts no state after the robot has fallen away from its reference."""
    mirror: Annotated[bool, rlx.Fixed()] = False
    """Swap left and right in half of each batch, and act with the mean of the policy and its mirror image."""

    mixed_rollouts: bool = False
    """Explore with recent training tasks instead of uniform ones."""
    z_period: PositiveInt = 150
    """Steps after which an exploring environment gets a new task."""
    z_buffer: PositiveInt = 10_000
    """How many recent training tasks are kept."""
    state_sample: NonNegativeInt = 50_000
    """Physics states kept with the weights, from which reward prompts are inferred."""

    warmup_steps: NonNegativeInt = 50_000
    """Transitions taken with random actions before the first update, in each process."""
    burst_every: PositiveInt = 500
    """Transitions between bursts of updates, in each process."""
    burst_updates: PositiveInt = 50
    """Updates in a burst. A step of all environments brings at most one, so raise this with env.num_envs."""

    @model_validator(mode="after")
    def _solvable(self) -> Self:
        if self.q_coef > 0 and self.batch_size < self.z_dim:
            raise ValueError(f"q_coef above 0 needs batch_size ({self.batch_size}) of at least z_dim ({self.z_dim})")
        if self.forward.value_head and not (self.q_coef and self.normalize_z):
            raise ValueError("forward.value_head needs normalize_z, and a q_coef above 0")
        if self.backward.spheres and not self.backward.normalize:
            raise ValueError("backward.spheres needs backward.normalize")
        return self

    @model_validator(mode="after")
    def _departures_fit(self) -> Self:
        for name in ("feedforward", "gait_clock", "rise", "end_at_fall", "mirror"):
            if getattr(self, name) and not self.practice:
                raise ValueError(f"{name} needs the reference poses of `practice`, which is null")
        if self.practice and (self.rise or self.practice.limb_scale) and not self.feedforward:
            raise ValueError("rise and practice.limb_scale need feedforward")
        if self.practice and not (self.normalize_z and self.normalize_obs and self.backward.inputs == ("gait",)):
            raise ValueError("practice needs normalize_z, normalize_obs and `backward.inputs: [gait]`")
        skips = any(getattr(part, "every", 1) > 1 for _, part in self)
        if self.capture and (skips or self.reads_sequences):
            raise ValueError("capture needs single transitions and equal updates: no return_steps, practice or `every`")
        return self

    @property
    def reads_sequences(self) -> bool:
        return self.return_steps > 1 or self.practice is not None


class NoveltySettings(rlx.Settings):
    """The exploration policy, which is rewarded for novel states."""

    inputs: GroupNames = None
    """The observation groups that it reads, and in which it measures novelty. Null means all."""
    gather_updates: rlx.Updates = "10%"
    """Updates, or a share of the run, in which it alone acts and learns, before FB begins."""
    share: Share = 0.25
    """The share of the environments that it drives afterwards. FB's policies drive the rest. At 0 it stops learning."""
    width: Annotated[int, Field(ge=2)] = 128
    """Units in a hidden layer of its policy, its critic and the two networks that measure novelty."""
    lr: NonNegativeFloat = 1e-3
    """The learning rate of its policy and critic."""
    predictor_lr: NonNegativeFloat = 2.5e-5
    """The learning rate of the predictor, which sets how soon a state stops being novel."""
    tau: Share = 0.05
    """How far its critic's target moves at each update."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.96
    """Its discount per step."""
    return_steps: PositiveInt = 4
    """Steps in its critic's target. Their reward is the novelty of their mean observation, which ignores jitter."""


class FBRNDSettings(FBSettings):
    """FB that explores by random network distillation."""

    novelty: NoveltySettings = NoveltySettings()
    """The policy that gathers data."""

    @model_validator(mode="after")
    def _explores_by_novelty(self) -> Self:
        if self.capture:
            raise ValueError("agent.capture: this agent's updates differ, so one CUDA graph cannot hold them")
        if self.practice:
            raise ValueError("agent.practice: this agent explores by novelty, so it cannot train on the clips' tasks")
        return self


class FrontierSettings(rlx.Settings):
    """The search of the replay for the stretches whose mean B lies farthest in each direction."""

    window: PositiveInt = 16
    """Transitions in a stretch. What the robot cannot sustain for this long averages out."""
    candidates: PositiveInt = 2048
    """Stretches that a search draws."""
    best: PositiveInt = 4
    """Stretches that it keeps for each of 512 random directions."""
    refresh_updates: PositiveInt = 100
    """Updates between searches."""

    @model_validator(mode="after")
    def _enough_candidates(self) -> Self:
        if self.best > self.candidates:
            raise ValueError(f"best ({self.best}) must not exceed candidates ({self.candidates})")
        return self


class FBFrontierSettings(FBRNDSettings):
    """FB that explores by novelty, and draws its tasks from the frontier of its replay."""

    frontier: FrontierSettings = FrontierSettings()
    """How those tasks are found."""
    p_frontier: Share = 0.9
    """Share of new tasks that come from the frontier. Those that are neither these nor goals are uniform."""
    p_goal: Share = 0.0
    """Share of new tasks that are the code of a state in the batch."""
    p_relabel: Share = 0.5
    """Share of a batch that gets a new task. The rest keeps the task for which it was collected."""
    mixed_rollouts: bool = True
    """Explore with recent training tasks instead of uniform ones."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.p_goal + self.p_frontier > 1 + 1e-9:
            raise ValueError(f"p_goal ({self.p_goal}) and p_frontier ({self.p_frontier}) add up to more than 1")
        return self
