"""SAC and PPO for rlx."""
