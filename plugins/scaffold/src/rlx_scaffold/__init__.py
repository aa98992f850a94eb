"""The command that starts a new rlx plugin."""
