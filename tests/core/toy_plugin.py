"""Offers the toys as a plugin would."""

import rlx


def offers(**classes):
    return [rlx.Offer(name, f"tests.core.toys:{target}", f"The toy [{name}]") for name, target in classes.items()]


@rlx.hookimpl
def rlx_envs():
    return offers(drift="PrioritisedDrift", plain_drift="Drift")


@rlx.hookimpl
def rlx_agents():
    return offers(regressor="Regressor", twin="Twin")


@rlx.hookimpl
def rlx_buffers():
    return offers(ring="Ring", fixed="Dataset", unreadable="Unreadable")


@rlx.hookimpl
def rlx_evaluators():
    return offers(distance="Distance", size="Size")


@rlx.hookimpl
def rlx_prioritizers():
    return offers(proportional="Proportional")


@rlx.hookimpl
def rlx_listeners():
    return offers(diary="Diary")


@rlx.hookimpl
def rlx_commands(app):
    @app.command()
    def grumble(known: bool = False):
        """Fails."""
        raise rlx.RunError("it broke") if known else rlx.InputError("no [such] thing")
