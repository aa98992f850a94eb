"""`rlx compare` and `rlx.compare`."""
