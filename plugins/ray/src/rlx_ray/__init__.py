"""Sweeps of rlx runs on Ray. The command is public; the modules are not."""

__all__: list[str] = []
