"""Uses an agent that takes prompts: by reward, by goal, or by a motion to track."""
