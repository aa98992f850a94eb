"""Turns trials into figures, as JSON values and as text."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

import rlx
from rlx_export._sim2sim.folder import Config, Prompt
from rlx_export._sim2sim.trials import DELAYS_MS, FRICTIONS, Conditions, Trial
from rlx_humanoid.description import described
from rlx_humanoid.reward_tasks import TASKS
from rlx_legged.states import heading_velocity

Figures = dict[str, Any]

_SPEEDS = ("forward_speed", "sideways_speed", "turn_rate", "speed_error")


def notices(config: Config, scene: mujoco.MjModel, conditions: Conditions, is_own_model: bool) -> list[str]:
    """What a reader of the figures must know."""
    notes = []
    if is_own_model:
        notes.append("This is the model of training. Name another with --model.")
    if config.unsensed:
        notes.append(f"The simulator gives the actor what a real robot cannot sense: {', '.join(config.unsensed)}.")
    limits = zip(config.joint_names, scene.actuator_forcerange[:, 1], config.torque_limit, strict=True)
    if weaker := [f"{name} {own:g} N m, not {trained:g}" for name, own, trained in limits if own < trained]:
        notes.append(f"The model has lower torque limits than training had, and they apply: {'; '.join(weaker)}.")
    if 0 < (conditions.delay_ms or 0) < 0.1:
        notes.append(f"--delay is in milliseconds, so {conditions.delay_ms:g} is next to none.")
    return notes


def whole(config: Config, model: Path, conditions: Conditions, notes: list[str], prompts: list[Figures]) -> Figures:
    identity = {"model": str(model), "weights_hash": config.weights_hash, "unsensed": config.unsensed}
    return identity | asdict(conditions) | {"notices": notes, "prompts": prompts}


def summary(config: Config, scene: mujoco.MjModel, prompt: Prompt, trials: Iterable[Trial]) -> Figures:
    """Speeds are means over the trials with no fall, and peaks are over all."""
    rows, peaks = [], np.zeros((2, len(config.joint_names)))
    for trial in trials:
        rows.append(_row(prompt, trial, config.control_period))
        peaks = np.maximum(peaks, [trial.peak_torque, trial.peak_speed])
    columns = {name: [row[name] for row in rows if row[name] is not None] for name in _SPEEDS}
    columns_of_joints = (peaks[0], scene.actuator_forcerange[:, 1], peaks[1], config.speed_limit)
    joints = {
        name: dict(zip(("peak_torque", "torque_limit", "peak_speed", "speed_limit"), map(float, values), strict=True))
        for name, *values in zip(config.joint_names, *columns_of_joints, strict=True)
    }
    return (
        {"kind": prompt.kind, "name": prompt.name, "falls": sum(row["fell"] for row in rows)}
        | {"asked_velocity": _steady_velocity(prompt)}
        | {name: float(np.mean(values)) if values else None for name, values in columns.items()}
        | {"trials": rows, "joints": joints}
    )


def _steady_velocity(prompt: Prompt) -> tuple[float, float] | None:
    return (
        TASKS.asked_velocity(prompt.name) if prompt.kind == "reward" else (0.0, 0.0) if prompt.kind == "goal" else None
    )


def _row(prompt: Prompt, trial: Trial, period: float) -> Figures:
    row: Figures = {name: getattr(trial, name) for name in ("delay_ms", "friction", "mass", "fell", "diverged")}
    row |= {"seconds": round((len(trial.states) - 1) * period, 9)} | dict.fromkeys(_SPEEDS)
    if trial.fell:
        return row
    got = heading_velocity(described(), trial.states)
    asked: rlx.Array | tuple[float, float] | None = _steady_velocity(prompt)
    # From standing, the first fifth is left for the robot to get going. A motion starts at its own speed.
    if prompt.kind == "track" and prompt.reference is not None:
        asked = heading_velocity(described(), prompt.reference[: len(got)])[:, :2]
    else:
        got = got[len(got) // 5 :]
    row |= zip(_SPEEDS, got.mean(axis=0).tolist(), strict=False)
    if asked is not None:
        # The pelvis sways within a stride, so errors are those of each second's mean.
        seconds = np.array_split(got[:, :2] - asked, max(1, round(len(got) * period)))
        row["speed_error"] = float(np.mean([np.linalg.norm(second.mean(axis=0)) for second in seconds]))
    return row


def as_text(report: Figures) -> str:
    delay, friction = (
        f"{drawn[0]} to {drawn[1]}" if report[key] is None else f"{report[key]:g}"
        for key, drawn in (("delay_ms", DELAYS_MS), ("friction", FRICTIONS))
    )
    lines = [
        f"{report['model']}: delay {delay} ms, friction {friction}, masses within {100 * report['mass']:g}%, "
        f"pushes up to {report['push']:g} m/s, seed {report['seed']}"
    ]
    for prompt in report["prompts"]:
        lines += ["", f"{prompt['kind']} {prompt['name']}"]
        lines += [f"  {label:<12} {text}" for label, text in _figures(prompt).items()]
    return "\n".join(lines)


def _figures(prompt: Figures) -> dict[str, str]:
    trials = prompt["trials"]
    fallen, standing = ([trial for trial in trials if trial["fell"] == fell] for fell in (True, False))
    figures = {"falls": f"{len(fallen)} of {len(trials)} trials"}
    if standing:
        speeds = [trial["forward_speed"] for trial in standing]
        figures["falls"] += f" of {standing[0]['seconds']:g} s"
        figures["speed"] = (
            f"{prompt['forward_speed']:.2f} m/s forward ({min(speeds):.2f} to {max(speeds):.2f}), "
            f"{prompt['sideways_speed']:.2f} m/s left, turning {prompt['turn_rate']:.2f} rad/s"
        )
    if fallen:
        figures["falls"] += f", the earliest after {min(trial['seconds'] for trial in fallen):g} s"
    if diverged := sum(trial["diverged"] for trial in trials):
        figures["falls"] += f"; {diverged} diverged"
    if prompt["speed_error"] is None:
        figures["speed error"] = f"none, as {'the prompt names no single speed' if standing else 'every trial fell'}"
    else:
        asked = prompt["asked_velocity"]
        figures["speed error"] = (
            f"{prompt['speed_error']:.2f} m/s (at worst {max(trial['speed_error'] for trial in standing):.2f}), from "
            + (f"{asked[0]:z.2f} forward and {asked[1]:z.2f} left" if asked else "the motion's")
        )
    return figures | {"torque": _peak(prompt, "torque", "N m"), "joint speed": _peak(prompt, "speed", "rad/s")}


def _peak(prompt: Figures, quantity: str, unit: str) -> str:
    """Of the joint that comes nearest to its limit, or goes furthest beyond it."""
    pairs = {name: (each[f"peak_{quantity}"], each[f"{quantity}_limit"]) for name, each in prompt["joints"].items()}
    name = max(pairs, key=lambda name: pairs[name][0] / pairs[name][1])
    (peak, limit), over = pairs[name], sum(peak > limit for peak, limit in pairs.values())
    return (
        f"{peak:.1f} of {limit:g} {unit} ({peak / limit:.0%}) at {name}; {over} of {len(pairs)} joints over the limit"
    )
