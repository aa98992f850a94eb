"""What an update reports."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Metrics, to_numbers


def summarise(log: Mapping[str, list[Tensor]], clip: float) -> dict[str, Tensor]:
    """One number under each name, still on the device, from what each gradient step gave."""
    log_ratio = torch.cat(log["log_ratio"], dim=1)
    series = {name: torch.stack(values) for name, values in log.items() if name != "log_ratio"}
    norms = torch.cat([values for name, values in series.items() if name.endswith("_gradient_norm")])
    return {
        "first_ratio_error": log["log_ratio"][0].expm1().abs().max(),
        "skipped_steps": (~norms.isfinite()).float().sum(),
        "kl": (log_ratio.expm1() - log_ratio).mean(),
        "clipped_share": (log_ratio.expm1().abs() > clip).float().mean(),
        **{name: values.mean() for name, values in series.items()},
    }


def report(batch: rlx.Batch, summary: Metrics, group: rlx.Group) -> dict[str, float]:
    """The rollout's scores and the summary, averaged over the ranks. This is the update's only wait for the device."""
    metrics = {
        "cost": -batch.reward.sum(axis=1).mean(),
        "safety_rate": (batch.info["constraints"].max(axis=1) <= 0).all(axis=2).mean(),
        **to_numbers(summary),
    }
    means = np.array(list(metrics.values()), np.float64)
    group.average(means)
    return dict(zip(metrics, means.tolist(), strict=True))
