"""Measures how fast a run goes and where its time is spent."""

from time import perf_counter

from rlx._training.position import Position


class Stopwatch:
    """Gives the `speed/` metrics. Time that no component and no checkpoint accounts for is the core's overhead."""

    def __init__(self, position: Position) -> None:
        self.position = position
        self.spent = dict.fromkeys(("collect", "update", "evaluate", "checkpoint"), 0.0)
        self._started = perf_counter()
        self._earlier_seconds = position.seconds
        self._lap = (0.0, position.env_steps, position.updates)

    def advance(self) -> None:
        """Brings the position's seconds up to date."""
        self.position.seconds = self._earlier_seconds + perf_counter() - self._started

    def metrics(self) -> dict[str, float]:
        """Rates since the last call, without evaluations and checkpoints; shares since this process began to train."""
        elapsed = max(perf_counter() - self._started, 1e-9)
        lap = (
            elapsed - self.spent["evaluate"] - self.spent["checkpoint"],
            self.position.env_steps,
            self.position.updates,
        )
        seconds, env_steps, updates = (now - before for now, before in zip(lap, self._lap, strict=True))
        self._lap = lap
        rates = {"env_steps": env_steps, "updates": updates} if self.position.env_steps else {"updates": updates}
        return {
            **{f"speed/{name}_per_second": count / max(seconds, 1e-9) for name, count in rates.items()},
            **{f"speed/{name}_share": spent / elapsed for name, spent in self.spent.items()},
            "speed/overhead_share": 1 - sum(self.spent.values()) / elapsed,
        }
