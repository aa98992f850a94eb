"""Turns trials into figures and a verdict, as JSON values and as text."""

from typing import Any

import numpy as np

import rlx
from rlx_export._sim2sim.conditions import DELAYS_MS, FRICTIONS
from rlx_export._sim2sim.folder import Config, Prompt
from rlx_export._sim2sim.trials import Trial
from rlx_legged import from_quaternions

Figures = dict[str, Any]

# A trial fails if a joint asks for more than its torque limit during more than this share of any second.
_MOST_SATURATION = 0.5
_SPEEDS = ("forward_speed", "sideways_speed", "turn_rate", "speed_error")


def trial_figures(config: Config, prompt: Prompt, trial: Trial) -> Figures:
    period, qpos_size = config.control_period, len(config.start_qpos)
    second = np.ones(round(1 / period))
    saturation = np.array([np.convolve(joint, second).max() for joint in np.transpose(trial.saturated)]).round(9)
    figures: Figures = {name: getattr(trial, name) for name in ("delay_ms", "friction", "mass", "fell", "diverged")}
    figures |= {
        "passed": not trial.fell and bool(saturation.max() <= _MOST_SATURATION),
        "seconds": round((len(trial.states) - 1) * period, 9),
        **dict.fromkeys(_SPEEDS),
        "joints": np.array([trial.peak_torque, trial.peak_speed, saturation]),
    }
    if trial.fell:
        return figures
    got, asked = _heading_velocity(np.array(trial.states), qpos_size), _asked_velocity(prompt)
    if prompt.kind == "track" and prompt.reference is not None:
        asked = _heading_velocity(prompt.reference[: len(got)], qpos_size)[:, :2]
    else:
        got = got[len(got) // 5 :]  # From standing, the first fifth is left for the robot to get going.
    figures |= zip(_SPEEDS, got.mean(axis=0).tolist(), strict=False)
    if asked is not None:
        # The base sways within a stride, so errors are those of each second's mean.
        errors = np.array_split(got[:, :2] - asked, max(1, round(len(got) * period)))
        figures["speed_error"] = float(np.mean([np.linalg.norm(error.mean(axis=0)) for error in errors]))
    return figures


def prompt_figures(config: Config, torque_limits: rlx.Array, prompt: Prompt, trials: list[Figures]) -> Figures:
    """Speeds are means over the trials with no fall, and peaks are over all."""
    peaks = np.max([trial.pop("joints") for trial in trials], axis=0).tolist()
    speed_limits: list[Any] = config.speed_limit or [None for _ in torque_limits]
    columns = zip(*peaks, torque_limits.tolist(), speed_limits, strict=True)
    keys = ("peak_torque", "peak_speed", "saturation", "torque_limit", "speed_limit")
    speeds = {name: [trial[name] for trial in trials if trial[name] is not None] for name in _SPEEDS}
    return {
        "kind": prompt.kind,
        "name": prompt.name,
        "passed": all(trial["passed"] for trial in trials),
        "falls": sum(trial["fell"] for trial in trials),
        "asked_velocity": _asked_velocity(prompt),
        **{name: float(np.mean(values)) if values else None for name, values in speeds.items()},
        "trials": trials,
        "joints": {name: dict(zip(keys, next(columns), strict=True)) for name in config.joint_names},
    }


def _asked_velocity(prompt: Prompt) -> Any:
    asked = [0.0, 0.0] if prompt.kind == "goal" else [prompt.targets.get(name) for name in _SPEEDS[:2]]
    return None if None in asked else asked


def _heading_velocity(states: rlx.Array, qpos_size: int) -> rlx.Array:
    """The base's forward and leftward speed, and its rate of turning left."""
    axes, qvel = from_quaternions(states[:, 3:7]), states[:, qpos_size:]
    velocity = qvel[:, :2] @ (1, 1j) * np.exp(-1j * np.arctan2(axes[:, 1, 0], axes[:, 0, 0]))
    return np.column_stack([velocity.real, velocity.imag, (axes[:, 2] * qvel[:, 3:6]).sum(axis=1)])


def as_text(report: Figures) -> str:
    delay, friction = (
        f"{drawn[0]} to {drawn[1]}" if report[key] is None else f"{report[key]:g}"
        for key, drawn in (("delay_ms", DELAYS_MS), ("friction", FRICTIONS))
    )
    payload = report["payload"]["mass"] if report["payload"] else 0
    lines = [
        f"{report['model']}: delay {delay} ms, friction {friction}, masses within {100 * report['mass']:g}%, "
        f"pushes up to {report['push']:g} m/s, noise {report['noise']:g}, runtime {report['runtime']}, "
        f"{report['terrain']['kind']} ground, payload {payload:g} kg, seed {report['seed']}"
    ]
    for prompt in report["prompts"]:
        lines += ["", f"{prompt['kind']} {prompt['name']}"]
        lines += [f"  {label:<12} {text}" for label, text in (_motion_lines(prompt) | _joint_lines(prompt)).items()]
    trials = [trial for prompt in report["prompts"] for trial in prompt["trials"]]
    falls, failures = sum(trial["fell"] for trial in trials), sum(not trial["passed"] for trial in trials)
    verdict = f"FAILED: of {len(trials)} trials, {falls} fell and {failures - falls} more had sustained excess torque."
    return "\n".join([*lines, "", verdict if failures else "PASSED: no fall, and no sustained excess torque."])


def _motion_lines(prompt: Figures) -> dict[str, str]:
    trials, asked = prompt["trials"], prompt["asked_velocity"]
    fallen, standing = ([trial for trial in trials if trial["fell"] == fell] for fell in (True, False))
    lines = {"falls": f"{len(fallen)} of {len(trials)} trials"}
    if standing:
        speeds = [trial["forward_speed"] for trial in standing]
        lines["falls"] += f" of {standing[0]['seconds']:g} s"
        lines["speed"] = (
            f"{prompt['forward_speed']:.2f} m/s forward ({min(speeds):.2f} to {max(speeds):.2f}), "
            f"{prompt['sideways_speed']:.2f} m/s left, turning {prompt['turn_rate']:.2f} rad/s"
        )
    if fallen:
        lines["falls"] += f", the earliest after {min(trial['seconds'] for trial in fallen):g} s"
    if diverged := sum(trial["diverged"] for trial in trials):
        lines["falls"] += f"; {diverged} diverged"
    if prompt["speed_error"] is not None:
        lines["speed error"] = (
            f"{prompt['speed_error']:.2f} m/s (at worst {max(trial['speed_error'] for trial in standing):.2f}), from "
            + (f"{asked[0]:z.2f} forward and {asked[1]:z.2f} left" if asked else "the motion's")
        )
    return lines


def _joint_lines(prompt: Figures) -> dict[str, str]:
    """Each names the joint that comes nearest to its limit, or goes furthest beyond it."""
    joints, lines = prompt["joints"], {}
    for label, key, unit in ("joint speed", "speed", "rad/s"), ("torque", "torque", "N m"):
        pairs = [(joint[f"peak_{key}"], joint[f"{key}_limit"], name) for name, joint in joints.items()]
        peak, limit, name = max(pairs, key=lambda pair: pair[0] / (pair[1] or 1))
        lines[label] = f"{peak:.1f} {unit} at {name}"
        if limit:
            over = sum(pair[0] > pair[1] for pair in pairs)
            lines[label] += f", {peak / limit:.0%} of its {limit:g}; {over} of {len(pairs)} joints over the limit"
    share, name = max((joint["saturation"], name) for name, joint in joints.items())
    worst = f"{name} was over its torque limit for {share:.0%} of a second; more than {_MOST_SATURATION:.0%} fails"
    return lines | ({"saturation": worst} if share else {})
