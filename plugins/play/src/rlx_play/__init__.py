"""A trained policy, live in a browser."""
