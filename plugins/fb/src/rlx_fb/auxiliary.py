"""The weights of an env's auxiliary terms."""

from collections.abc import Mapping

import rlx


def aux_weights(chosen: Mapping[str, float], env: rlx.EnvSpec) -> list[float]:
    """For each of the env's terms, the weight in `agent.aux_weights`, or else the one that the env suggests."""
    for name in chosen:
        if name not in env.aux_terms:
            raise rlx.InputError(f"agent.aux_weights: the env has no term {name!r}; it has {', '.join(env.aux_terms)}")
    return [chosen.get(name, weight) for name, weight in env.aux_terms.items()]
