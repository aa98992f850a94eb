"""From YAML files and overrides to validated settings."""
