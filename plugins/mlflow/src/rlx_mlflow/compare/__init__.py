"""`rlx compare`."""
