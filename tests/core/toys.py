"""Small components that need only NumPy. Each has a random stream, so a resume that forgets anything shows."""

import os
import signal
from typing import Annotated

import numpy as np
from gymnasium import spaces
from pydantic import PositiveFloat, PositiveInt

import rlx

TRUE_WEIGHTS = np.array([0.5, -0.25, 0.125])
ITEMS = {"=easy": -1.0, "hard": 1.0}


class Random:
    """Saves `rng` and the attributes named in `kept`."""

    kept = ()

    def state_dict(self):
        return {"rng": self.rng.bit_generator.state, **{name: getattr(self, name) for name in self.kept}}

    def load_state_dict(self, state):
        self.rng.bit_generator.state = state["rng"]
        for name in self.kept:
            setattr(self, name, np.array(state[name]) if isinstance(state[name], np.ndarray) else state[name])


class DriftSettings(rlx.EnvSettings):
    file: Annotated[str, rlx.Location(keywords=("builtin",))] = "builtin"
    """Never read."""
    more_files: tuple[Annotated[str, rlx.Location()], ...] = ()
    reward: Annotated[str, rlx.Code()] | None = None
    label: str = ""


class Drift(Random, rlx.Env):
    """A point that wanders. The reward is a fixed linear function of it."""

    Settings = DriftSettings
    kept = ("points", "ages", "centre")

    @classmethod
    def plan(cls, settings):
        if settings.label.startswith("refuse"):
            raise rlx.InputError(f"env.label: {settings.label} will not do")
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(point=spaces.Box(-np.inf, np.inf, (3,), np.float64)),
            action_space=spaces.Box(-1, 1, (3,)),
            memory_bytes=1000,
            facts={"mass": "3 kg"},
            notices=("the points are [synthetic]",),
        )

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.rng = np.random.default_rng(context.seed)
        self.centre = 0.0

    def reset(self):
        self.points = self.rng.normal(self.centre, size=(self.spec.num_envs, 3))
        self.ages = np.zeros(self.spec.num_envs, int)
        return {"point": self.points}

    def step(self, action):
        reward = self.points @ TRUE_WEIGHTS
        moved = 0.5 * self.points + 0.1 * action + self.rng.normal(size=self.points.shape)
        ended = self.ages == 4
        self.ages = np.where(ended, 0, self.ages + 1)
        self.points = np.where(ended[:, None], self.rng.normal(self.centre, size=moved.shape), moved)
        return rlx.Step(
            obs={"point": self.points},
            next_obs={"point": moved},
            reward=reward,
            terminated=np.zeros_like(ended),
            truncated=ended,
        )


class PrioritisedDrift(Drift):
    def set_priorities(self, weights):
        self.centre = sum(weights[name] * centre for name, centre in ITEMS.items())


class RingSettings(rlx.Settings):
    capacity: PositiveInt = 64


class Ring(Random, rlx.Buffer):
    Settings = RingSettings
    kept = ("rows", "added")

    @classmethod
    def plan(cls, settings, env, storage):
        return settings.capacity * 32

    def __init__(self, settings, env, storage, context):
        self.rng = np.random.default_rng(context.seed)
        self.rows = np.zeros((settings.capacity, 4))
        self.added = 0

    def add(self, obs, decision, step):
        places = (self.added + np.arange(len(step.reward))) % len(self.rows)
        self.rows[places] = np.column_stack([obs["point"], step.reward])
        self.added += len(places)

    def __len__(self):
        return min(self.added, len(self.rows))

    def sample(self, rows):
        drawn = self.rows[self.rng.integers(len(self), size=rows)]
        obs, never = {"point": drawn[:, :3]}, np.zeros(rows, bool)
        return rlx.Batch(
            obs=obs, action=drawn[:, :3], reward=drawn[:, 3], next_obs=obs, terminated=never, truncated=never
        )


class Dataset(Ring):
    takes_steps = False

    def __init__(self, settings, env, storage, context):
        super().__init__(settings, env, storage, context)
        points = self.rng.normal(size=(settings.capacity, 3))
        self.rows, self.added = np.column_stack([points, points @ TRUE_WEIGHTS]), settings.capacity


class Unreadable(rlx.Buffer):
    @classmethod
    def plan(cls, settings, env, storage):
        return 0

    def __init__(self, settings, env, storage, context):
        pass


class Wanderer(Random, rlx.Actor):
    kept = ("push",)

    def __init__(self, agent, seed):
        self.agent, self.rng, self.push = agent, np.random.default_rng(seed), np.zeros(3)

    def act(self, obs):
        self.push = 0.9 * self.push + self.rng.normal(size=3)
        return rlx.Decision(np.tanh(obs["point"] * self.agent.weights + self.push))

    def observe(self, step):
        self.push = self.push * ~step.ended[0]


class Optimiser(rlx.Settings):
    learning_rate: PositiveFloat = 0.05
    """The size of a step."""
    momentum: float = 0.5


class RegressorSettings(rlx.Settings):
    optimiser: Optimiser = Optimiser()
    updates_per_step: PositiveInt = 3
    sizes: tuple[int, ...] = (1, 2)
    verbose: bool = False


class Regressor(Random, rlx.Agent):
    """Learns the reward. `TOY_FAULTS=7:SIGINT,9:nan` makes something happen in those updates."""

    Settings = RegressorSettings
    kept = ("weights", "velocity", "updates")

    @classmethod
    def plan(cls, settings, env):
        storage = rlx.Storage(source=rlx.TransitionSource, groups=("point",))
        return rlx.AgentSpec(buffers={"replay": storage}, parameters={"head": 3, "body": 1_234_564}, memory_bytes=48)

    def __init__(self, settings, env, context):
        self.settings, self.group, self.seed = settings, context.group, context.seed
        self.rng = np.random.default_rng(context.seed)
        self.weights = context.group.broadcast(self.rng.normal(size=3))
        self.velocity, self.updates = np.zeros(3), 0
        self.faults = dict(fault.split(":") for fault in os.environ.get("TOY_FAULTS", "").split(",") if fault)

    def explorer(self, buffers):
        return Wanderer(self, self.seed + 1)

    def actor(self, num_envs):
        return Wanderer(self, 0)

    def updates_due(self, transitions, buffers):
        return self.settings.updates_per_step if len(buffers["replay"]) >= 8 else 0

    def update(self, buffers):
        self.updates += 1
        batch = buffers["replay"].sample(8)
        errors = batch.obs["point"] @ self.weights - batch.reward
        gradient = errors @ batch.obs["point"] / 8 + 1e-3 * self.rng.normal(size=3)
        self.group.average(gradient)
        self.velocity = self.settings.optimiser.momentum * self.velocity + gradient
        self.weights = self.weights - self.settings.optimiser.learning_rate * self.velocity
        metrics = {"loss": float(np.mean(errors**2)), "count": self.updates}
        fault = self.faults.get(str(self.updates), "")
        if fault.startswith("SIG") and self.group.rank == 0:
            signal.raise_signal(getattr(signal, fault))
        elif fault == "nan":
            metrics["loss"] = float("nan")
        elif fault == "ruin":
            self.weights = self.weights * np.nan
        elif fault == "crash":
            raise ZeroDivisionError("a bug")
        return metrics

    def load_weights(self, state):
        self.weights = state["weights"].reshape(3).copy()


class TwinSettings(RegressorSettings):
    twin_weight: float = 1.0


class Twin(Regressor):
    """Has one more setting, and one more buffer."""

    Settings = TwinSettings

    @classmethod
    def plan(cls, settings, env):
        storage = super().plan(settings, env).buffers["replay"]
        return rlx.AgentSpec(buffers={"replay": storage, "expert": storage})


class Distance(Random, rlx.Evaluator):
    @classmethod
    def plan(cls, settings, env, env_type, agent_type):
        return rlx.EvaluatorSpec(gives_scores=True)

    def __init__(self, settings, make_env, context):
        self.rng, self.group = np.random.default_rng(context.seed), context.group

    def evaluate(self, agent):
        error = float(np.linalg.norm(agent.weights - TRUE_WEIGHTS))
        scores = {"=easy": self.rng.uniform(0.1, 0.2), "hard": self.rng.uniform(1, 2)}
        return rlx.Evaluation(
            metrics={"error": error, "ranks": len(self.group.gather(None))},
            scores=scores,
            table=[{"item": name, "score": score} for name, score in scores.items()],
            files={"note.txt": f"{agent.updates} updates".encode()},
        )


class Size(rlx.Evaluator):
    def __init__(self, settings, make_env, context):
        self.make_env = make_env

    def evaluate(self, agent):
        print("chatter")
        return rlx.Evaluation(metrics={"envs": len(self.make_env(0, num_envs=7).reset()["point"])})


class Proportional(rlx.Prioritizer):
    def __init__(self, settings, context):
        pass

    def weights(self, scores):
        return {name: score / sum(scores.values()) for name, score in scores.items()}


class DiarySettings(rlx.Settings):
    uri: str | None = None
    mood: str = "fine"


class Diary(rlx.Listener):
    """Keeps what it hears in `Diary.latest`."""

    Settings = DiarySettings
    latest = None

    def __init__(self, settings, run):
        if settings.mood == "refuse":
            raise rlx.InputError("diary.mood: refused")
        self.settings, self.run, self.metrics, self.tables, self.status = settings, run, [], [], None
        Diary.latest = self

    def on_metrics(self, step, metrics):
        if self.settings.mood == "fail":
            raise ConnectionError("gone")
        self.metrics.append({"step": step, **metrics})

    def on_evaluation(self, step, evaluator, evaluation):
        self.tables.append(evaluation.table)

    def on_end(self, status):
        self.status = status

    def summary(self):
        return {"sessions": (self.run.previous or {"sessions": 0})["sessions"] + 1}

    def next_steps(self):
        return {"rlx diary": "read the diary"}
