"""Shows that `safe_cheetah` can be solved safely, by a policy that observes nothing: it backs off, then stands.

    python tests/benchmarks/cheetah_retreat.py

Each motor follows a sine for two seconds. The cross-entropy method finds the frequency, amplitudes and offsets that
keep furthest from the wall, and the `safety` evaluator then scores them on starts that the search did not meet.
"""

from contextlib import closing
from functools import partial
from types import SimpleNamespace

import numpy as np

import rlx
from rlx_defmarl import Safety

RETREAT_STEPS = 40
GAITS, STARTS, BEST, ROUNDS = 48, 4, 8, 14


class Retreat(rlx.Actor):
    """A gait is a row of 19: the frequency's offset from 3 Hz, then each motor's sine, cosine and constant."""

    def __init__(self, gaits, num_envs):
        self._gaits, self._steps = np.broadcast_to(gaits, (num_envs, 19)), 0

    def act(self, obs):
        phase = 2 * np.pi * (3 + self._gaits[:, :1]) * 0.05 * self._steps
        sine, cosine, constant = np.split(self._gaits[:, 1:], 3, axis=1)
        torques = np.clip(sine * np.sin(phase) + cosine * np.cos(phase) + 0.3 * constant, -1, 1)
        self._steps += 1
        return rlx.Decision((torques * (self._steps <= RETREAT_STEPS)).reshape(-1, 2, 3))


def make_env(seed, **settings):
    return rlx.make_env({"seed": seed, "env": {"type": "safe_cheetah", **settings}})


def search():
    rng, mean, spread = np.random.default_rng(0), np.zeros(19), np.ones(19)
    with closing(make_env(0, num_envs=GAITS * STARTS)) as env:
        for _ in range(ROUNDS):
            gaits = rng.normal(mean, spread, (GAITS, 19))
            actor, obs = Retreat(gaits.repeat(STARTS, axis=0), GAITS * STARTS), env.reset()
            constraints = [env.step(actor.act(obs).action).info["constraints"] for _ in range(RETREAT_STEPS + 5)]
            danger = np.max(constraints, axis=(0, 2, 3)).reshape(GAITS, STARTS).mean(axis=1)
            best = gaits[danger.argsort()[:BEST]]
            mean, spread = best.mean(axis=0), 0.5 * (spread + best.std(axis=0))
    return mean


def main():
    evaluator = Safety(Safety.Settings(episodes=32), make_env, rlx.Context())
    for label, gait in ("stand still", np.zeros(19)), ("back off, then stand", search()):
        metrics = evaluator.evaluate(SimpleNamespace(actor=partial(Retreat, gait))).metrics
        print(f"{label}:", ", ".join(f"{name} {value:.3f}" for name, value in metrics.items()))


if __name__ == "__main__":
    main()
