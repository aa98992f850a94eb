"""A prioritizer: a softmax of the scores, so that harder items are drawn more often."""

from collections.abc import Mapping

import numpy as np
from pydantic import PositiveFloat

import rlx


class ExamplePrioritizerSettings(rlx.Settings):
    """A softmax."""

    temperature: PositiveFloat = 1.0
    """An item whose score is higher by this much is drawn e times as often."""


class ExamplePrioritizer(rlx.Prioritizer):
    """Remembers nothing between evaluations, so there is no state to save."""

    Settings = ExamplePrioritizerSettings

    def __init__(self, settings: ExamplePrioritizerSettings, context: rlx.Context) -> None:
        self.settings = settings

    def weights(self, scores: Mapping[str, float]) -> dict[str, float]:
        values = np.array(list(scores.values()))
        odds = np.exp((values - values.max()) / self.settings.temperature)
        return dict(zip(scores, (odds / odds.sum()).tolist(), strict=True))
