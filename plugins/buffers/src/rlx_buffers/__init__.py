"""Replay, demonstration and episode buffers for rlx."""
