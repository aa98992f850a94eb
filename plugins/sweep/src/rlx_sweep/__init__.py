"""Sweeps of rlx runs, locally or on Ray. The command and `rlx.sweep` are public; the modules are not."""
