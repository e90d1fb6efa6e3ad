"""Text to values and back: YAML and JSON."""
