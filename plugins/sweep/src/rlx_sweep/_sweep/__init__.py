"""`rlx sweep` and `rlx.sweep`."""
