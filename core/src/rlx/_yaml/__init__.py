"""YAML text, and the nested data that it holds."""
