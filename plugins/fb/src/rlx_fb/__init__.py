"""The forward-backward agent for rlx."""
