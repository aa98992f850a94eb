"""MLflow logging for rlx runs. Its recipe section and commands are public; its modules are not."""
