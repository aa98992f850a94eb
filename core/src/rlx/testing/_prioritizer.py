"""The contract of a prioritizer."""

import math
from typing import Any

from rlx import Prioritizer
from rlx.testing._bench import Bench, Section
from rlx.testing._contract import Contract, Exercise
from rlx.testing._expect import expect, expect_numbers

_ROUND = ({"walk": 0.6, "run": 1.9, "jump": 3.4}, {"walk": 2.2, "run": 0.8, "jump": 1.1})
_HARD_CASES = (
    {"only": 1.0},
    {"walk": 0.0, "run": 0.0},
    {"walk": -3.0, "run": -0.5},
    {"walk": 1e-9, "run": 1e6},
    {f"clip{index}": index / 100 for index in range(1000)},
)


class Weighing(Exercise):
    """A prioritizer that follows the same items over several evaluations."""

    def __init__(self, prioritizer: Prioritizer) -> None:
        self.prioritizer = prioritizer

    def parts(self) -> dict[str, Any]:
        return {"prioritizer": self.prioritizer}

    def go_on(self) -> Any:
        return {"weights": [dict(self.prioritizer.weights(dict(scores))) for scores in _ROUND]}


class PrioritizerContract(Contract):
    """Checks a prioritizer on made-up scores."""

    _kind = "prioritizer"

    prioritizer: Section
    """The prioritizer to check."""

    def _start(self, bench: Bench, seed: int = 0) -> Weighing:
        return Weighing(bench.build(self._choice(), seed=seed))

    def test_weights(self) -> None:
        """They are a distribution over the items, also for scores that are equal, negative or huge."""
        for scores in (*_ROUND, *_HARD_CASES):
            given = dict(scores)
            with Bench() as bench:
                weights = self._start(bench).prioritizer.weights(given)
            case = f"the weights for {scores if len(scores) < 5 else f'{len(scores)} scores'}"
            expect(given == scores, "weights changed the scores that it was given")
            expect_numbers(weights, case)
            expect(set(weights) == set(scores), f"{case} should name exactly the items that were scored")
            expect(min(weights.values()) >= 0, f"{case} include a negative one")
            total = sum(weights.values())
            # NumPy refuses to draw from probabilities that are further off.
            expect(math.isclose(total, 1, abs_tol=1e-8), f"{case} sum to {total}, not 1")
