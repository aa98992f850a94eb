"""A robot small enough to learn in seconds: two legs that drive it like wheels, and an arm that sags."""

import numpy as np
from gymnasium import spaces

import rlx
from rlx_protocols import Demonstration, LeggedSpec, Mirror

PERIOD, SAG, EPISODE_STEPS = 0.05, 0.3, 40
GROUPS = {"state": 3, "pose": 7, "root_velocity": 6, "foot_lift": 1, "foot_load": 2, "clock": 2}
GROUPS |= {"gait": 9, "pd_targets": 3}
JOINTS = Mirror((1, 0, 2), (1, 1, 1))
MIRRORS = {
    "state": JOINTS,
    "pose": Mirror((1, 0, 2, 3, 4, 5, 6), (1, 1, 1, 1, -1, 1, 1)),
    "root_velocity": Mirror(tuple(range(6)), (1, -1, 1, -1, 1, -1)),
    "foot_lift": Mirror((0,), (-1,)),
    "foot_load": Mirror((1, 0), (1, 1)),
    "clock": Mirror((0, 1), (-1, -1)),
    "gait": Mirror(tuple(range(9)), (1, -1, -1, -1, -1, 1, 1, 1, 1)),
    "pd_targets": JOINTS,
}


class Skater(rlx.Env):
    """A state is the three angles, the forward speed and the rate of turning.

    Its clips travel with straight legs and stand with bent ones, which it cannot do.
    So the pose of a prompt alone gets it nowhere.
    """

    @classmethod
    def plan(cls, settings):
        joints = {name: (None,) * size for name, size in GROUPS.items()}
        joints |= {"state": (0, 1, 2), "pd_targets": (0, 1, 2), "pose": (0, 1, 2, *[None] * 4)}
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(
                {name: spaces.Box(-np.inf, np.inf, (size,)) for name, size in GROUPS.items()}
            ),
            action_space=spaces.Box(-1, 1, (3,)),
            episode_steps=EPISODE_STEPS,
            control_period=PERIOD,
            aux_terms={"effort": -1.0},
            physics_size=5,
            demonstration_groups=("pose", "root_velocity", "foot_lift", "gait", "pd_targets"),
            demonstration_frames={clip.name: len(clip.physics) for clip in CLIPS},
            legged=LeggedSpec(
                legs=(0, 1),
                limbs=((2,),),
                stride_rate=1,
                reach=(1, 1, 2),
                joints=joints,
                action_mirror=JOINTS,
                mirrors=MIRRORS,
            ),
        )

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.rng = np.random.default_rng(context.seed)
        self.physics, self.steps = np.zeros((settings.num_envs, 5), np.float32), np.zeros(settings.num_envs, int)
        self.is_timed = True

    def reset(self):
        obs, self.is_timed = self.start_from(self._starts()), True
        return obs

    def start_from(self, physics):
        self.physics, self.steps, self.is_timed = np.float32(physics), 0 * self.steps, False
        return self._observe()

    def step(self, action):
        left, right = self.physics[:, 0], self.physics[:, 1]
        wanted = np.column_stack([action * (1, 1, 2) - (0, 0, SAG), 2 * (left + right), 4 * (right - left)])
        reached = self.physics = np.float32(self.physics + 0.5 * (wanted - self.physics))
        self.steps = self.steps + 1
        next_obs, over = self._observe(), (self.steps >= EPISODE_STEPS) & self.is_timed
        self.physics, self.steps = np.where(over[:, None], self._starts(), reached), self.steps * ~over
        return rlx.Step(
            obs=self._observe(),
            next_obs=next_obs,
            reward=np.zeros(len(over), np.float32),
            terminated=np.zeros_like(over),
            truncated=over,
            info={"physics": reached, "aux": np.square(reached[:, :2]).sum(1, keepdims=True)},
        )

    def observe_physics(self, physics):
        return observe(physics)

    def pose(self, physics):
        return physics[:, :3]

    def demonstrations(self, source=None):
        return CLIPS

    def state_dict(self):
        return {"physics": self.physics, "steps": self.steps, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state):
        self.physics, self.steps = state["physics"].copy(), state["steps"].copy()
        self.rng.bit_generator.state = state["rng"]

    def _starts(self):
        return self.rng.choice(np.concatenate([clip.physics for clip in CLIPS]), len(self.physics))

    def _observe(self):
        phase = 2 * np.pi * PERIOD * self.steps
        clock, loads = np.float32([np.cos(phase), np.sin(phase)]).T, np.full((len(phase), 2), 0.5, np.float32)
        return observe(self.physics) | {"state": self.physics[:, :3], "clock": clock, "foot_load": loads}


def observe(physics):
    rows = len(physics)
    velocity = np.zeros((rows, 6), np.float32)
    velocity[:, [0, 5]] = physics[:, 3:]
    pose = np.hstack([physics[:, :3], np.tile((0, 0, -1, 1), (rows, 1))], dtype=np.float32, casting="unsafe")
    gait = np.zeros((rows, 9), np.float32)
    gait[:, :3], gait[:, 6], gait[:, 8] = velocity[:, [0, 1, 5]], np.abs(velocity[:, 0]), 1
    obs = {"pose": pose, "root_velocity": velocity, "foot_lift": np.zeros((rows, 1), np.float32)}
    return obs | {"gait": gait, "pd_targets": np.float32(physics[:, :3] + (0, 0, SAG))}


def final_state(run, prompts):
    env, actor = run.make_env(0, num_envs=1), run.agent.actor(1)
    obs = env.start_from(np.zeros((1, 5)))
    for prompt in prompts:
        actor.prompt = prompt[None]
        obs = env.step(actor.act(obs).action).obs
    return env.physics[0]


def clip(name, arm, speed, legs=(0, 0)):
    physics = np.float32([(*legs, arm + 0.3 * np.sin(frame / 20), speed, 0) for frame in range(80)])
    return Demonstration(name=name, obs=observe(physics), physics=physics)


CLIPS = [clip("stand", 0, 0), clip("forward", 0.6, 0.5), clip("back", -0.6, -0.3)]
CLIPS += [clip(f"bent {legs}", 0, 0, legs) for legs in [(0.3, 0.3), (-0.3, -0.3), (0.3, -0.3)]]

NETWORK = {"inputs": ["state", "root_velocity"], "width": 32}
AGENT = {
    "actor": NETWORK,
    "critic": NETWORK,
    "practice": {"sideways": 0},
    "batch_size": 64,
    "warmup_steps": 16,
    "burst_every": 8,
    "burst_updates": 2,
    "precision": "float32",
}
BUFFERS = {"replay": {"type": "trajectories", "capacity": 20_000}, "expert": {"type": "demonstrations"}}
