"""Def-MARL and its baselines for rlx."""
