"""Makes the manual's work small. A recipe is first validated as it is written, and then its sizes are capped."""

import re
from collections.abc import Mapping
from functools import partial

import rlx
from rlx import to_plain
from rlx_prompts._inference import sample_of

CAPS = {
    "num_envs": 4,
    "episode_steps": 16,
    "clip_seconds": 1,
    "width": 32,
    "batch_size": 16,
    "z_dim": 8,
    "minibatches": 2,
    "rollout_steps": 16,
    "chunk_steps": 4,
    "expert_rollout_steps": 16,
    "warmup_steps": 32,
    "burst_every": 32,
    "burst_updates": 1,
    "state_sample": 128,
    "fresh_states": 64,
    "capacity": 256,
    "episodes": 2,
    "measured_robots": 4,
    "step_seconds": 0.04,
    "steps": 4,
    "env_steps": 128,
    "updates": 4,
    "total_timesteps": 64,
}
"""By a setting's last key."""

_SCORED_LENGTH = re.compile(r"evaluators\.\w+\.episode_steps")


def shrunk_code(text):
    return re.sub(r"\b(steps|episodes|total_timesteps)=\d[\d_]*", lambda match: f"{match[1]}={CAPS[match[1]]}", text)


def shrunk_arguments(arguments):
    """`rlx prompt`, `rlx sim2sim` and the ONNX example take their sizes as options."""
    if arguments[0] == "prompt" and "--list" not in arguments:
        arguments = [*arguments, "--episodes", "2", *([] if "--steps" in arguments else ["--steps", "4"])]
    if arguments[0] == "sim2sim":
        arguments = [*arguments, "--trials", "1", "--seconds", "0.1"]
    small = {"--steps": "4", "--best-of": "2"}
    return [small.get(option, value) for option, value in zip(["", *arguments], arguments, strict=False)]


def shrink_runs(monkeypatch, short_motions):
    """Wraps the functions that both Python code and the commands go through."""
    run, resume, load = rlx.run, rlx.resume, rlx.load

    def capped(recipe, overrides, caps=CAPS):
        if isinstance(overrides, Mapping):
            overrides = [f"{key}={to_plain(value, key)}" for key, value in overrides.items()]
        return [*overrides, *_changes(recipe, caps, short_motions)]

    def small_run(recipe, overrides=(), out=None):
        return run(recipe, capped(rlx.check(recipe, overrides).recipe, overrides), out)

    def small_resume(folder, overrides=(), trust_code=False):
        longer = CAPS | {"env_steps": 2 * CAPS["env_steps"]}
        return resume(
            folder,
            capped(load(folder, overrides, trust_code=trust_code).recipe, overrides, longer),
            trust_code=trust_code,
        )

    def small_load(folder, overrides=(), trust_code=False):
        evaluators = {"evaluators": load(folder, overrides, trust_code=trust_code).recipe.get("evaluators", {})}
        return load(folder, capped(evaluators, overrides), trust_code=trust_code)

    monkeypatch.setattr(rlx, "run", small_run)
    monkeypatch.setattr(rlx, "resume", small_resume)
    monkeypatch.setattr(rlx, "load", small_load)
    # These episodes are too short for `bfm_lite` to keep states, and a reward's prompt would collect 50,000.
    monkeypatch.setattr("rlx_prompts._prompter.sample_of", partial(sample_of, fresh_states=256))
    # Ray takes longer to start than a page to run, and tests/plugins/sweep covers it.
    monkeypatch.setattr(
        "rlx_sweep._sweep.running.supervise",
        lambda pool, jobs, retries: [rlx.run(job.recipe, job.point.overrides, job.folder) for job in jobs],
    )


def _changes(section, caps, short_motions, prefix=""):
    for name, value in section.items():
        key = prefix + name
        if isinstance(value, dict):
            yield from _changes(value, caps, short_motions, f"{key}.")
        elif name in caps and (value > caps[name] if value is not None else _SCORED_LENGTH.fullmatch(key)):
            yield f"{key}={caps[name]}"
        elif key == "env.motions" and section["type"] == "g1" and value in ("starter", "starter_gaits"):
            yield f"{key}={short_motions}"
        elif key == "env.with_starter" and value and section["type"] == "g1":
            yield f"{key}=false"
        elif (name, value) in (("threads", 0), ("compile", True), ("device", "auto")):
            yield f"{key}={ {'threads': 1, 'compile': 'false', 'device': 'cpu'}[name] }"
