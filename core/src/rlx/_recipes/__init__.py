"""From a recipe and its overrides to typed settings."""
