"""Gymnasium environments for rlx."""
