"""Components with one fault each. The check that is named must fail, and say why."""

import itertools
import random
from dataclasses import replace
from typing import Annotated

import numpy as np
import pytest
from gymnasium import spaces
from pydantic import AfterValidator, BaseModel, Field

import rlx
from rlx import testing
from rlx.testing import ExampleAgent, ExampleBuffer, ExampleEnv, ExampleEvaluator, ExamplePrioritizer
from rlx_buffers import Demonstrations, Episodes
from rlx_particles import Target
from tests.plugins.fb.point import Point
from tests.plugins.prompts.homing import Plane

KINDS = ("env", "agent", "buffer", "evaluator", "prioritizer")
FAULTS = []
TICKS = itertools.count(1)


def contract_of(kind):
    return getattr(testing, f"{kind.capitalize()}Contract")


def fault(check, message, base, settings=None, test=None, **members):
    """A subclass of `base` with other `members`. `test` has further attributes of the test class."""
    kind = next(kind for kind in KINDS if issubclass(base, getattr(rlx, kind.capitalize())))
    section = {"type": type("Broken", (base,), members), **(settings or {})}
    case = type("Case", (contract_of(kind),), {kind: section, **(test or {})})
    FAULTS.append(pytest.param(kind, case, f"test_{check}", message, id=f"{kind}-{check}-{len(FAULTS)}"))


def spoil(check, message, base, method, change, **options):
    """The result of one method goes through `change(self, result, *arguments)`."""
    original = getattr(base, method)
    if method == "plan":
        spoiled = classmethod(lambda cls, *arguments: change(cls, original(*arguments), *arguments))
    else:

        def spoiled(self, *arguments):
            return change(self, original(self, *arguments), *arguments)

    fault(check, message, base, **{method: spoiled}, **options)


def fields(**changes):
    """Replaces fields of a result by values, or by functions of the result."""
    return lambda self, result, *_: replace(
        result, **{name: value(result) if callable(value) else value for name, value in changes.items()}
    )


def also(effect):
    """Keeps the result, and has the side effect `effect(self, *arguments)`."""

    def change(self, result, *arguments):
        effect(self, *arguments)
        return result

    return change


def reuse(self, array):
    self.scratch = getattr(self, "scratch", np.empty_like(array))
    self.scratch[...] = array
    return self.scratch


def forgetting(base, key):
    return lambda self, state: base.load_state_dict(self, state | {key: self.state_dict()[key]})


def reseeding(seed):
    return also(lambda self, *_: setattr(self, "rng", np.random.default_rng(seed)))


# Settings


class Silent(rlx.Settings):
    size: int = 1


def settings_with(base, **definitions):
    namespace = {name: Field(default, description="Documented.") for name, (_, default) in definitions.items()}
    annotations = {name: annotation for name, (annotation, _) in definitions.items()}
    return type("Changed", (base.Settings,), {"__annotations__": annotations, "__module__": __name__, **namespace})


for example in (ExampleEnv, ExampleAgent, ExampleBuffer, ExampleEvaluator, ExamplePrioritizer):
    fault("settings", "docstring .*: inner.size", example, Settings=settings_with(example, inner=(Silent, Silent())))
fault("settings", "subclass of rlx.EnvSettings", ExampleEnv, Settings=Silent)
fault("settings", "subclass of rlx.Settings", ExampleAgent, Settings=type("Plain", (BaseModel,), {}))
fault(
    "settings",
    "reads the key 'evaluator' itself",
    ExamplePrioritizer,
    Settings=settings_with(ExamplePrioritizer, evaluator=(str, "")),
)
Radians = Annotated[float, AfterValidator(lambda degrees: degrees / 57.3)]
fault("settings", "comes back as", ExampleEnv, {"tilt": 90}, Settings=settings_with(ExampleEnv, tilt=(Radians, 0.0)))

# Envs

spoil("spec", "not an rlx.EnvSpec", ExampleEnv, "plan", lambda cls, spec, _: vars(spec))
spoil("spec", "Dict of Box", ExampleEnv, "plan", fields(observation_space=spaces.Box(-1, 1, (2,))))
spoil("spec", r"agents act in \[-1, 1\]", ExampleEnv, "plan", fields(action_space=spaces.Box(-2, 2, (2,))))
fault("spec", r"call super\(\).__init__", ExampleEnv, __init__=lambda *_: None)
spoil(
    "shapes",
    "num_envs is set to 16, but the spec says 4",
    Point,
    "plan",
    fields(num_envs=4),
    __init__=rlx.Env.__init__,
    reset=dict,
)
spoil("shapes", r"reset\(\) is a ndarray, not a mapping", ExampleEnv, "reset", lambda self, obs: obs["state"])
spoil("shapes", r"has \['x'\], and should have \['state'\]", ExampleEnv, "reset", lambda self, obs: {"x": obs["state"]})
spoil("shapes", "holds float64", ExampleEnv, "reset", lambda self, obs: {"state": obs["state"].astype(float)})
spoil("shapes", "leaves the bounds", ExampleEnv, "reset", lambda self, obs: {"state": 3 * obs["state"]})
spoil("shapes", "tuple, not an rlx.Step", ExampleEnv, "step", lambda self, step, _: (step.obs, step.reward))
for message, change in {
    r"Step.reward has shape \(16, 1\), and should have \(16,\)": fields(reward=lambda step: step.reward[:, None]),
    r"Step.reward has shape \(\), and should have \(1,\)": fields(reward=lambda step: step.reward.squeeze()),
    "Step.reward holds NaN": fields(reward=lambda step: step.reward * np.nan),
    "Step.reward is a list": fields(reward=lambda step: step.reward.tolist()),
    "Step.terminated holds int64": fields(terminated=lambda step: step.terminated.astype(np.int64)),
}.items():
    spoil("shapes", message, ExampleEnv, "step", change)
spoil("shapes", r"promises Step.info\['aux'\]", ExampleEnv, "plan", fields(aux_terms={"effort": -1.0}))
spoil("seeding", "same seed gave two results", ExampleEnv, "__init__", reseeding(None))
spoil("seeding", "global generator of numpy.random", ExampleEnv, "step", also(lambda *_: np.random.rand()))
spoil("seeding", "global generator of random", ExampleEnv, "step", also(lambda *_: random.random()))
spoil("seeds_differ", "two seeds gave the same", ExampleEnv, "__init__", reseeding(7))
fault("seeds_differ", "two seeds gave different", ExampleEnv, test={"is_random": False})
spoil("episode_ends", "should be the final observation", ExampleEnv, "step", fields(next_obs=lambda step: step.obs))
spoil("episode_ends", "where no episode ended", ExampleEnv, "step", fields(truncated=np.zeros(16, bool)))
spoil("episode_ends", r"outlasted episode_steps \(19\)", ExampleEnv, "plan", fields(episode_steps=19))
fault("episode_ends", "settings with under 5000 steps", ExampleEnv, {"episode_steps": 5000})
spoil("arrays_are_not_overwritten", "changed the action", ExampleEnv, "step", also(lambda self, action: action.fill(0)))
spoil(
    "arrays_are_not_overwritten",
    r"later wrote to an array.*first at reset\(\).state",
    ExampleEnv,
    "_observe",
    lambda self, obs: {"state": reuse(self, obs["state"])},
)
for key in ("rng", "age", "position", "priorities"):
    items = {"items": ["east", "north", "west", "south"]}
    fault("state", "resumed env differs", ExampleEnv, test=items, load_state_dict=forgetting(ExampleEnv, key))
spoil(
    "state",
    "copy what you keep",
    ExampleEnv,
    "load_state_dict",
    also(lambda self, state: vars(self).update(age=state["age"])),
)
spoil("state", "cannot save state/rng", ExampleEnv, "state_dict", lambda self, state: state | {"rng": self.rng})
spoil("state", "calling state_dict changed", ExampleEnv, "state_dict", also(lambda self: self.rng.random()))
fault("pictures", r"should have \(48, 64, 3\)", ExampleEnv, picture=lambda self, _, w, h: np.zeros((w, h, 3), np.uint8))
spoil("capabilities", "no rlx.HasDemonstrations", ExampleEnv, "plan", fields(demonstration_groups=("state",)))
spoil("capabilities", "demonstration_frames says", Point, "demonstrations", lambda self, clips: clips[1:])
spoil("capabilities", r"ray0: obs has \['position'\]", Point, "plan", fields(demonstration_groups=("last_action",)))
spoil("capabilities", "observation_space lacks", Point, "plan", fields(demonstration_groups=("speed",)))
spoil("capabilities", "lifts the time limit", Point, "start_from", also(lambda self, _: setattr(self, "limited", True)))
spoil("capabilities", "one row per state", Point, "pose", lambda self, pose, _: pose[0])
fault("capabilities", r"upright\(\) holds float32", Point, upright=lambda self, physics, _: physics[:, 0])
fault("capabilities", "could not stand in a product", Plane, reward_tasks=lambda self: ["go east"])
spoil("capabilities", r"rewards\(\) has shape", Plane, "rewards", lambda self, rewards, *_: rewards.T)
spoil("capabilities", "should lie in", Plane, "rewards", lambda self, rewards, *_: rewards - 2)
fault("capabilities", "refuse an unknown task", Plane, rewards=lambda self, tasks, x: np.zeros((len(tasks), len(x))))
fault("capabilities", "the goal home", Plane, goals=lambda self: {"home": np.zeros(3)}, at_rest=lambda self, x: x)
fault("capabilities", r"at_rest\(\)", Plane, goals=lambda self: {}, at_rest=lambda self, x: x[0])
spoil("capabilities", r"task_starts\(\)", Plane, "task_starts", lambda self, starts: starts[0])
spoil(
    "capabilities",
    "depends on more than the state",
    Point,
    "observe_physics",
    lambda self, obs, _: {"position": obs["position"] + next(TICKS)},
)
TEAM = {"num_envs": 2, "episode_steps": 4}
spoil(
    "capabilities",
    "measures",
    Target,
    "step",
    fields(info=lambda step: {"constraints": step.info["constraints"]}),
    settings=TEAM,
)

# Agents


def spoil_actor(check, message, maker, change):
    def spoil_act(self, actor, _):
        act = actor.act
        actor.act = lambda obs: change(actor, act(obs), obs)
        return actor

    spoil(check, message, ExampleAgent, maker, spoil_act)


def wanting(**changes):
    return fields(buffers=lambda plan: {"replay": replace(plan.buffers["replay"], **changes)})


spoil("plan", "not an rlx.AgentSpec", ExampleAgent, "plan", lambda cls, plan, *_: plan.buffers)
spoil("plan", r"keep \['aux'\], which the env lacks", ExampleAgent, "plan", wanting(info=("aux",)))
spoil("training", "is no EpisodeSource; name one", ExampleAgent, "plan", wanting(source=rlx.EpisodeSource))
spoil("training", "extra 'z', which the explorer omits", ExampleAgent, "plan", wanting(extras={"z": rlx.Column()}))
spoil_actor("training", r"leaves \[-1, 1\]", "explorer", fields(action=lambda decision: 3 * decision.action))
spoil_actor("training", "not an rlx.Decision", "explorer", lambda actor, decision, _: decision.action)
spoil("training", "updates_due gave 0.0, not a count", ExampleAgent, "updates_due", lambda self, due, *_: float(due))
fault("training", "too few updates were due", ExampleAgent, updates_due=lambda *_: 0)
spoil("training", "loss is nan", ExampleAgent, "update", lambda *_: {"loss": float("nan")})
spoil("training", r"convert it with float\(\)", ExampleAgent, "update", lambda *_: {"loss": np.zeros(2)})
spoil("training", "NoneType, not a mapping", ExampleAgent, "update", lambda *_: None)
fault("training", "nothing is learned, or it is not saved", ExampleAgent, state_dict=lambda self: {})
spoil(
    "seeding",
    "same seed gave two results",
    ExampleAgent,
    "explorer",
    lambda self, actor, _: reseeding(None)(actor, actor),
)
spoil("seeding", "global generator of torch", ExampleAgent, "update", also(lambda *_: __import__("torch").rand(1)))
spoil(
    "seeds_differ",
    "two seeds gave the same",
    ExampleAgent,
    "explorer",
    lambda self, actor, _: reseeding(7)(actor, actor),
)
spoil_actor(
    "arrays_are_not_overwritten", "array of the env's", "explorer", also(lambda actor, obs: obs["state"].fill(0))
)
spoil_actor(
    "arrays_are_not_overwritten",
    "array that it had returned",
    "explorer",
    lambda actor, decision, _: rlx.Decision(reuse(actor, decision.action)),
)
spoil_actor(
    "actors", r"actor\(1\) has shape \(2,\)", "actor", fields(action=lambda decision: decision.action.squeeze())
)
spoil_actor("actors", "acted differently", "actor", fields(action=lambda decision: decision.action / next(TICKS)))
spoil("actors", "changed the training", ExampleAgent, "actor", also(lambda self, _: self.weights.fill(0)))
fault("state", "resumed agent differs", ExampleAgent, load_state_dict=forgetting(ExampleAgent, "weights"))
spoil(
    "state",
    "resumed agent differs",
    ExampleAgent,
    "explorer",
    lambda self, actor, _: vars(actor).update(load_state_dict=lambda state: None) or actor,
)
fault("load_weights", "acts otherwise", ExampleAgent, load_weights=lambda self, state: None)
PROMPTS = {
    "goal_prompts": lambda self, goals: goals["state"],
    "tracking_prompts": lambda self, frames, window: frames["state"][1:],
    "reward_prompts": lambda self, obs, rewards: rewards @ obs["state"],
    "visited_states": lambda self: np.zeros((1, 2)),
}
fault("capabilities", "need the attribute `prompt`", ExampleAgent, **PROMPTS)
for message, changes in {
    "ignores its prompt": {},
    r"tracking_prompts\(\) has shape \(5, 2\)": {"tracking_prompts": lambda self, frames, window: frames["state"]},
}.items():
    spoil(
        "capabilities",
        message,
        ExampleAgent,
        "actor",
        lambda self, actor, count: vars(actor).update(prompt=np.zeros((count, 2))) or actor,
        **PROMPTS | changes,
    )

# Buffers

spoil("plan", "not a number of bytes", ExampleBuffer, "plan", lambda *_: None)
fault("plan", "cannot be read", ExampleBuffer, sample=None)
fault("shapes", "never had anything to give", ExampleBuffer, __len__=lambda self: 0)
spoil("shapes", "not an rlx.Batch", ExampleBuffer, "sample", lambda self, batch, _: vars(batch))
spoil("shapes", r"Batch.extras has \[\], and should have \['task'\]", ExampleBuffer, "sample", fields(extras={}))
spoil("shapes", "Batch.terminated holds float64", ExampleBuffer, "sample", fields(terminated=np.zeros(32)))
spoil(
    "shapes",
    r"should have \(32, 5, 2, 3\)",
    Demonstrations,
    "sample_windows",
    lambda self, windows, *_: {name: frames[:, 1:] for name, frames in windows.items()},
)
fault(
    "contents",
    "spans a reset",
    ExampleBuffer,
    add=lambda self, obs, decision, step: ExampleBuffer.add(self, obs, decision, replace(step, next_obs=step.obs)),
)
spoil("contents", "another reward", ExampleBuffer, "sample", fields(reward=lambda batch: batch.reward[::-1]))
spoil("contents", "never added", ExampleBuffer, "sample", fields(action=np.zeros((32, 2), np.float32)))
fault("contents", r"len\(\) is 100000 after only 4", ExampleBuffer, __len__=lambda self: self.capacity)
spoil("contents", "in order.*first at reward", Episodes, "take", fields(reward=lambda batch: batch.reward[:, ::-1]))
spoil(
    "contents",
    "consecutive frames",
    Demonstrations,
    "sample_windows",
    lambda self, windows, *_: {name: frames[:, ::-1] for name, frames in windows.items()},
)
spoil("seeding", "same seed gave two results", ExampleBuffer, "__init__", reseeding(None))
fault("state", "resumed buffer differs", ExampleBuffer, load_state_dict=forgetting(ExampleBuffer, "rng"))
fault("state", "resumed buffer differs", Demonstrations, load_state_dict=forgetting(Demonstrations, "priorities"))
spoil(
    "arrays_are_not_overwritten", "add wrote", ExampleBuffer, "add", also(lambda self, *given: given[2].reward.fill(0))
)
for message, reward in {
    "later wrote to a batch": lambda self, batch: reuse(self, batch.reward),
    "changing a batch": lambda self, batch: vars(self).setdefault("first", batch.reward),
    "read-only array": lambda self, batch: np.broadcast_to(batch.reward, (32,)),
}.items():
    spoil(
        "arrays_are_not_overwritten",
        message,
        ExampleBuffer,
        "sample",
        lambda self, batch, _, reward=reward: replace(batch, reward=reward(self, batch)),
    )

# Evaluators

spoil("evaluation", "not an rlx.EvaluatorSpec", ExampleEvaluator, "plan", lambda *_: None)
for message, change in {
    "not an rlx.Evaluation": lambda self, result, _: result.metrics,
    "no metrics": fields(metrics={}),
    "return is inf": fields(metrics={"return": np.inf}),
    "gives_scores=False, but there are 1 scores": fields(scores={"east": 1.0}),
    "no column 'item'": fields(table=[{"return": 1.0}]),
    "not text or numbers": fields(table=[{"item": "east", "path": [1, 2]}]),
    "bytes by plain name": fields(files={"videos/first.gif": b""}),
}.items():
    spoil("evaluation", message, ExampleEvaluator, "evaluate", change)
spoil(
    "agent_is_unchanged",
    "changed the agent.*first at weights",
    ExampleEvaluator,
    "evaluate",
    also(lambda self, agent: agent.weights.fill(1)),
)
spoil("envs_are_closed", "1 env.* never closed", ExampleEvaluator, "evaluate", also(lambda self, _: self.make_env(0)))
spoil("seeding", "same seed", ExampleEvaluator, "evaluate", fields(metrics=lambda _: {"return": next(TICKS)}))


def count_calls(self):
    self.calls = getattr(self, "calls", 0) + 1
    return self.calls


fault(
    "state",
    "resumed evaluator",
    ExampleEvaluator,
    evaluate=lambda self, _: rlx.Evaluation(metrics={"n": count_calls(self)}),
)

# Prioritizers

for message, change in {
    "sum to 3.0, not 1": lambda self, weights, _: dict.fromkeys(weights, 1.0),
    "exactly the items": lambda self, weights, _: {"walk": 1.0},
    "include a negative one": lambda self, weights, _: {name: -weight for name, weight in weights.items()},
    "changed the scores": also(lambda self, scores: scores.clear()),
    r"'run': 1000000.0\}: walk is nan": lambda self, weights, scores: (
        weights | ({"walk": np.nan} if 1e6 in scores.values() else {})
    ),
}.items():
    spoil("weights", message, ExamplePrioritizer, "weights", change)
fault("seeding", "same seed", ExamplePrioritizer, weights=lambda self, scores: {"walk": 1 / next(TICKS)})
fault("state", "resumed prioritizer", ExamplePrioritizer, weights=lambda self, scores: {"walk": 1 / count_calls(self)})


@pytest.mark.parametrize(("kind", "case", "check", "message"), FAULTS)
def test_the_fault_is_found(kind, case, check, message):
    with pytest.raises(AssertionError, match=message):
        getattr(case(), check)()


def test_every_check_has_a_fault():
    checks = {(kind, name) for kind in KINDS for name in dir(contract_of(kind)) if name.startswith("test_")}
    assert checks == {(fault.values[0], fault.values[2]) for fault in FAULTS}


def test_an_offer_that_names_other_settings_than_its_class(monkeypatch):
    monkeypatch.setattr(Target, "Settings", ExampleEnv.Settings)
    case = type("Case", (testing.EnvContract,), {"env": {"type": "target"}})
    with pytest.raises(AssertionError, match=r"the offer names \w+, but the class uses ExampleEnvSettings"):
        case().test_settings()


def test_a_contract_without_its_component():
    with pytest.raises(AssertionError, match="should name its component: env = "):
        testing.EnvContract().test_spec()
